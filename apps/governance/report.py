"""All figures for some stacks and a period, and the runs or incidents behind each."""

from django.db.models import Q, QuerySet

from apps.drift.models import Incident
from apps.governance.catalogue import Figure
from apps.governance.formulas import FORMULAS
from apps.governance.periods import Period
from apps.governance.results import Report
from apps.governance.scope import (
    Scope,
    emergency_applies,
    incidents_not_closed_by,
    not_reviewed_by,
    scope_of,
)
from apps.governance.sources import SOURCE_OF
from apps.governance.timeline import Timeline
from apps.runs.models import Run
from apps.stacks.models import Stack


def report_of(stacks: QuerySet[Stack], period: Period, *, fitted: bool = False) -> Report:
    """From the rollups, and live for the time that they do not cover.

    Trends follow the period's buckets, or if `fitted`, the data that there is.
    """
    return _report(scope_of(stacks, period), fitted)


def stack_report(stack: Stack, period: Period, *, fitted: bool = False) -> Report:
    """All of it live."""
    return _report(scope_of(Stack.objects.filter(pk=stack.pk), period, only=stack), fitted)


def runs_behind(figure: Figure, stacks: QuerySet[Stack], period: Period) -> QuerySet[Run]:
    """Newest first. Behind a rate are all that it divides by."""
    made = emergency_applies().filter(stack__in=stacks, apply_started_at__lt=period.end)
    if figure.id == "emergencies":
        return Run.objects.filter(
            pk__in=made.filter(apply_started_at__gte=period.start).values("run")
        )
    if figure.id == "emergencies_unreviewed":
        return Run.objects.filter(pk__in=made.filter(not_reviewed_by(period.end)).values("run"))
    return Run.objects.filter(_records(figure, stacks, period))


def incidents_behind(figure: Figure, stacks: QuerySet[Stack], period: Period) -> QuerySet[Incident]:
    """Oldest first."""
    if figure.id in FORMULAS:
        return Incident.objects.filter(_records(figure, stacks, period))
    return incidents_not_closed_by(period.end).filter(
        stack__in=stacks, stack__archived_at=None, first_seen_at__lt=period.end
    )


def _report(scope: Scope, fitted: bool) -> Report:
    # These load numpy. Workers import the pages too, and have no use for it.
    from apps.governance import attention, readings, tables
    from apps.governance.columns import Columns

    columns, window = Columns(scope), readings.window_of(scope.period)
    period = scope.period
    timeline = readings.fitted_timeline(period, columns) if fitted else Timeline.of(period)
    return Report(
        period=period,
        readings=readings.readings_of(scope, columns, timeline),
        rules=tables.rule_rows(columns, window),
        triage=tables.triage_rows(columns, window),
        approvers=tables.approver_rows(columns, window),
        stacks=tables.stack_rows(scope, columns, window),
        attention=attention.attention_of(scope, columns, window),
        rolled_up_at=scope.rolled_up_at,
        timeline=timeline,
    )


def _records(figure: Figure, stacks: QuerySet[Stack], period: Period) -> Q:
    formula = FORMULAS["drift_checks" if figure.id == "checked_on_schedule" else figure.id]
    names = formula.among if figure.unit == "ratio" and formula.among else formula.of
    span = period.start, period.end
    first, *others = (SOURCE_OF[name].records(name, span, stacks) for name in names)
    return Q(pk__in=first.union(*others, all=True) if others else first)
