"""The runs or incidents behind a figure, for the same stacks and period."""

from django.db.models import Q, QuerySet

from apps.drift.models import Incident
from apps.governance.catalogue import Figure
from apps.governance.formulas import FORMULAS
from apps.governance.open_items import emergency_applies, incidents_not_closed_by, not_reviewed_by
from apps.governance.periods import Period
from apps.governance.sources import SOURCE_OF
from apps.runs.models import Run
from apps.stacks.models import Stack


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


def _records(figure: Figure, stacks: QuerySet[Stack], period: Period) -> Q:
    formula = FORMULAS["drift_checks" if figure.id == "checked_on_schedule" else figure.id]
    names = formula.among if figure.unit == "ratio" and formula.among else formula.of
    span = period.start, period.end
    first, *others = (SOURCE_OF[name].records(name, span, stacks) for name in names)
    return Q(pk__in=first.union(*others, all=True) if others else first)
