"""What stays open for a time, and is therefore read live: incidents, emergencies and failures."""

from datetime import datetime

from django.db.models import Case, OuterRef, Q, QuerySet, Subquery, When

from apps.drift.models import Incident
from apps.governance.sources import APPLY, BROKE_OFF, SUCCEEDED, VERIFICATION_FAILED
from apps.runs.models import Job
from apps.stacks.models import Stack


def incidents_not_closed_by(moment: datetime) -> QuerySet[Incident]:
    return Incident.objects.filter(Q(closed_at=None) | Q(closed_at__gte=moment))


def emergency_applies() -> QuerySet[Job]:
    """One that never passed the gate changed nothing."""
    return Job.objects.filter(run__is_emergency=True, apply_started_at__isnull=False)


def not_reviewed_by(moment: datetime) -> Q:
    return Q(run__emergency_review=None) | Q(run__emergency_review__created_at__gte=moment)


def unrecovered_failures(stacks: QuerySet[Stack]) -> QuerySet[Job]:
    """Each stack's latest apply that ended with a result, if that result was bad."""
    applies = Job.objects.filter(
        APPLY, SUCCEEDED | BROKE_OFF, stack=OuterRef("pk"), ended_at__isnull=False
    )
    if_bad = Case(When(BROKE_OFF | VERIFICATION_FAILED, then="pk"))
    latest = Subquery(applies.order_by("-ended_at").annotate(bad=if_bad).values("bad")[:1])
    # Two queries, because PostgreSQL answers the joined one by reading every job.
    ids = {pk for (pk,) in stacks.order_by().values_list(latest) if pk}
    # No job has the ID 0. With it, the number of queries is always the same.
    return Job.objects.filter(pk__in={0, *ids}).order_by()
