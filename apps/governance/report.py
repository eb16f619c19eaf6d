"""All figures for some stacks and a period."""

from django.db.models import QuerySet

from apps.governance.periods import Period
from apps.governance.results import Report
from apps.governance.scope import Scope, scope_of
from apps.stacks.models import Stack


def report_of(stacks: QuerySet[Stack], period: Period) -> Report:
    """From the rollups, and live for the time that they do not cover."""
    return _report(scope_of(stacks, period))


def stack_report(stack: Stack, period: Period) -> Report:
    """All of it live."""
    return _report(scope_of(Stack.objects.filter(pk=stack.pk), period, only=stack))


def _report(scope: Scope) -> Report:
    # These load numpy. Workers import the pages too, and have no use for it.
    from apps.governance import attention, readings, tables
    from apps.governance.columns import Columns

    columns, window = Columns(scope), readings.window_of(scope.period)
    return Report(
        period=scope.period,
        readings=readings.readings_of(scope, columns),
        rules=tables.rule_rows(columns, window),
        triage=tables.triage_rows(columns, window),
        approvers=tables.approver_rows(columns, window),
        stacks=tables.stack_rows(scope, columns, window),
        attention=attention.attention_of(scope, columns, window),
        rolled_up_at=scope.rolled_up_at,
    )
