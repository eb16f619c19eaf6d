"""Which runs the home page lists. Only their IDs, so that one query can fetch them all."""

from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals.due import Recount
from apps.approvals.emergencies import emergencies_open
from apps.approvals.selectors import runs_to_apply, runs_to_approve
from apps.runs import lifecycle
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.permissions import Access

SHOWN = 10
_RECENTLY = timedelta(days=3)
_SETBACKS = (Status.FAILED, Status.INTERRUPTED, Status.BLOCKED, Status.REJECTED)


def home_lists(access: Access, recount: Recount) -> dict[str, list[int]]:
    visible = Run.objects.filter(access.holds(Role.VIEWER, on="stack"))
    to_apply = _first_ids(runs_to_apply(access, recount))
    return {
        "emergencies": _first_ids(emergencies_open(visible)),
        "to_approve": _first_ids(runs_to_approve(access, recount)),
        "to_apply": to_apply,
        "mine": _first_ids(_open_or_set_back(visible, access, recount).exclude(pk__in=to_apply)),
        "recent": _first_ids(visible.exclude(kind__in=Run.CHECK_KINDS)),
    }


def _open_or_set_back(runs: QuerySet[Run], access: Access, recount: Recount) -> QuerySet[Run]:
    """This person's that are in flight, or have gone wrong lately and were not tried again."""
    later = Run.objects.filter(stack=OuterRef("stack"), pk__gt=OuterRef("pk"))
    retried = later.filter(~Q(kind__in=Run.CHECK_KINDS) | Q(kind=OuterRef("kind")))
    setback = Q(~Exists(retried), status__in=_SETBACKS, ended_at__gt=timezone.now() - _RECENTLY)
    is_open = recount.status_in(*lifecycle.WAITING, *lifecycle.WORKING)
    return runs.filter(is_open | setback, requester=access.actor.user_id)


def _first_ids(runs: QuerySet[Run]) -> list[int]:
    return list(runs.values_list("pk", flat=True)[:SHOWN])
