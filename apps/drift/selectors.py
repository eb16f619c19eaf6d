from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Case, Count, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.lookups import In
from django.utils import timezone

from apps.core.errors import NotFound
from apps.drift.models import CheckResult, CheckSchedule, DriftStatus, IgnoreRule, Incident, Outcome
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access
from iacportal.tf.review.drift_check import Attribute

_UNFINISHED = (Status.FAILED, Status.INTERRUPTED)
# A canceled check says nothing either way.
_TELLING = (Status.FINISHED, *_UNFINISHED)


@dataclass(frozen=True)
class DriftSummary:
    status: DriftStatus
    # The latest check that finished or failed.
    run_id: int | None
    # Of the last good check, which may be older: empty and None if there has been none.
    outcome: str
    checked_at: datetime | None
    due_at: datetime | None
    is_overdue: bool
    open_incidents: int


def with_drift_status(stacks: QuerySet[Stack]) -> QuerySet[Stack]:
    """Annotates each with its `drift`."""
    ending = Subquery(_telling_checks().values("status")[:1])
    return stacks.annotate(
        drift=Case(
            When(In(ending, _UNFINISHED), then=Value(DriftStatus.CHECK_FAILED)),
            When(drift_watch__outcome=Outcome.INFORMATIONAL, then=Value(DriftStatus.IN_SYNC)),
            When(drift_watch__outcome__gt="", then="drift_watch__outcome"),
            default=Value(DriftStatus.UNKNOWN),
        )
    )


def _telling_checks() -> QuerySet[Run]:
    return Run.objects.filter(stack=OuterRef("pk"), kind=Run.Kind.DRIFT, status__in=_TELLING)


def summaries_of(stacks: Iterable[Stack]) -> dict[int, DriftSummary]:
    """By the stack's ID, in one query."""
    incidents = Incident.objects.filter(stack=OuterRef("pk"), closed_at=None).order_by()
    listed = Stack.objects.filter(pk__in=[stack.pk for stack in stacks])
    rows = with_drift_status(listed).values_list(
        "pk",
        Subquery(_telling_checks().values("pk")[:1]),
        F("drift"),
        Subquery(incidents.values("stack").annotate(count=Count("pk")).values("count")),
        "drift_watch__outcome",
        "drift_watch__checked_at",
        "drift_watch__due_at",
        "drift_watch__overdue_at",
    )
    now = timezone.now()
    return {
        pk: DriftSummary(
            status=DriftStatus(status),
            run_id=run_id,
            outcome=outcome or "",
            checked_at=checked_at,
            due_at=due_at,
            is_overdue=overdue_at is not None and overdue_at <= now,
            open_incidents=count or 0,
        )
        for pk, run_id, status, count, outcome, checked_at, due_at, overdue_at in rows
    }


def summary_of(stack: Stack) -> DriftSummary:
    return summaries_of([stack])[stack.pk]


def result_of(run: Run) -> CheckResult | None:
    return CheckResult.objects.filter(run=run).first()


def checks_of(stack: Stack) -> QuerySet[Run]:
    """Newest first. One that finished has a `drift_result`."""
    return stack.runs.filter(kind=Run.Kind.DRIFT).select_related("drift_result")


def own_schedule(scope: Environment | Stack) -> CheckSchedule | None:
    owner = Q(stack=scope) if isinstance(scope, Stack) else Q(environment=scope)
    return CheckSchedule.objects.filter(owner).first()


def schedule_for(stack: Stack) -> CheckSchedule | None:
    """The stack's own, even if that switches checks off, or else its environment's."""
    return own_schedule(stack) or own_schedule(stack.environment)


def incidents_visible(access: Access) -> QuerySet[Incident]:
    """Open and closed, oldest first."""
    incidents = Incident.objects.filter(stack__in=access.stacks())
    return incidents.select_related("stack__environment", "stack__owner_team", "assignee", "plan")


def open_incidents(access: Access) -> QuerySet[Incident]:
    return incidents_visible(access).filter(closed_at=None, stack__archived_at=None)


def incident_get(access: Access, incident_id: int) -> Incident:
    if (incident := incidents_visible(access).filter(pk=incident_id).first()) is None:
        raise NotFound(f"There is no incident {incident_id}, or you have no role on its stack.")
    return incident


def rules_in_force(stack: Stack) -> QuerySet[IgnoreRule]:
    return IgnoreRule.objects.filter(stack=stack, ended_at=None, expires_at__gt=timezone.now())


def ignore_rule_get(access: Access, rule_id: int) -> IgnoreRule:
    rules = IgnoreRule.objects.filter(stack__in=access.stacks()).select_related("stack")
    if (rule := rules.filter(pk=rule_id).first()) is None:
        raise NotFound(f"There is no ignore rule {rule_id}, or you have no role on its stack.")
    return rule


def ignorable_attributes(incident: Incident) -> list[Attribute]:
    """Those that drifted, and that no rule quiets yet."""
    rules = rules_in_force(incident.stack).filter(address=incident.address)
    quiet = set(rules.values_list("path", flat=True))
    return [each for each in incident.evidence.attributes if each.path not in quiet]
