"""Runs that did not do what their requester wanted, and that nobody has dealt with since."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.selectors import APPLY_STARTED

_RECENTLY = timedelta(days=3)
# For an apply that may have left the stack between two versions.
_LATELY = timedelta(days=30)
_BROKEN_OFF = (Status.FAILED, Status.INTERRUPTED, Status.CANCELED)
_CAME_TO_NOTHING = (Status.FAILED, Status.INTERRUPTED, Status.BLOCKED, Status.REJECTED)


def is_setback() -> Q:
    now = timezone.now()
    is_recent = Q(ended_at__gt=now - _RECENTLY)
    later = Run.objects.filter(
        stack=OuterRef("stack"), kind=OuterRef("kind"), pk__gt=OuterRef("pk")
    )
    # Someone else's plan is often what made it stale, and may never be applied.
    taken_up = later.filter(
        Q(requester=OuterRef("requester"))
        | Q(mode=OuterRef("mode"), status__in=(Status.APPLIED, Status.NO_CHANGES))
    )
    went_wrong = (
        Q(is_recent, status__in=_CAME_TO_NOTHING)
        | Q(is_recent, status=Status.APPLIED, verification__verdict="failed")
        | Q(APPLY_STARTED, status__in=_BROKEN_OFF)
    )
    return Q(ended_at__gt=now - _LATELY, stack__archived_at=None) & (
        Q(went_wrong, ~Exists(later)) | Q(is_recent, ~Exists(taken_up), status=Status.STALE)
    )
