"""What stays open for a time, and is therefore read live: incidents, emergencies and failures."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.drift.models import Incident
from apps.governance.sources import APPLY, BROKE_OFF, GOOD_APPLY, VERIFICATION_FAILED
from apps.runs.models import Job


def incidents_not_closed_by(moment: datetime) -> QuerySet[Incident]:
    return Incident.objects.filter(Q(closed_at=None) | Q(closed_at__gte=moment))


def emergency_applies() -> QuerySet[Job]:
    """One that never passed the gate changed nothing."""
    return Job.objects.filter(run__is_emergency=True, apply_started_at__isnull=False)


def not_reviewed_by(moment: datetime) -> Q:
    return Q(run__emergency_review=None) | Q(run__emergency_review__created_at__gte=moment)


def unrecovered_failures() -> list[QuerySet[Job]]:
    """Applies with no good one after them. Apart, each kind of failure can use an index."""
    mended = Job.objects.filter(
        GOOD_APPLY, stack=OuterRef("stack"), ended_at__gt=OuterRef("ended_at")
    )
    applies = Job.objects.filter(APPLY, ~Exists(mended), ended_at__isnull=False)
    return [applies.filter(BROKE_OFF), applies.filter(VERIFICATION_FAILED)]
