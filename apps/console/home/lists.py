"""Which runs the home page lists. Only their IDs, so that each query's SQL can be kept."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals.emergencies import emergencies_open
from apps.approvals.selectors import undecided_by
from apps.core.queries import built_once
from apps.runs import lifecycle
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.permissions import Access

SHOWN = 10
_RECENTLY = timedelta(days=3)
_SETBACKS = (Status.FAILED, Status.INTERRUPTED, Status.BLOCKED, Status.REJECTED)


def home_lists(access: Access) -> dict[str, list[int]]:
    user_id, visible = access.actor.user_id, access.holds(Role.VIEWER, on="stack")
    lately = timezone.now().replace(minute=0, second=0, microsecond=0) - _RECENTLY
    to_apply = _approved(access.holds(Role.OPERATOR, on="stack"))
    lists = {
        "emergencies": _emergencies(visible),
        "to_approve": _to_approve(user_id, access.holds(Role.APPROVER, on="stack")),
        "to_apply": to_apply,
        "mine": [row for row in _mine(user_id, visible, lately) if row not in to_apply],
        "recent": _recent(visible),
    }
    return {name: [pk for (pk,) in rows[:SHOWN]] for name, rows in lists.items()}


@built_once
def _emergencies(held: Q) -> QuerySet[Run, Any]:
    return emergencies_open(Run.objects.filter(held)).values_list("pk")[:SHOWN]


@built_once
def _to_approve(user_id: int | None, held: Q) -> QuerySet[Run, Any]:
    return undecided_by(user_id, held).values_list("pk")[:SHOWN]


@built_once
def _approved(held: Q) -> QuerySet[Run, Any]:
    return Run.objects.filter(held, status=Status.APPROVED).values_list("pk")[:SHOWN]


@built_once
def _recent(held: Q) -> QuerySet[Run, Any]:
    return Run.objects.filter(held).exclude(kind__in=Run.CHECK_KINDS).values_list("pk")[:SHOWN]


@built_once
def _mine(user_id: int | None, held: Q, lately: datetime) -> QuerySet[Run, Any]:
    """In flight, or gone wrong lately and not tried again. Some may be listed as approved."""
    later = Run.objects.filter(stack=OuterRef("stack"), pk__gt=OuterRef("pk"))
    retried = later.filter(~Q(kind__in=Run.CHECK_KINDS) | Q(kind=OuterRef("kind")))
    setback = Q(~Exists(retried), status__in=_SETBACKS, ended_at__gt=lately)
    mine = Run.objects.filter(held, ~Q(status__in=lifecycle.ENDED) | setback, requester=user_id)
    return mine.values_list("pk")[: 2 * SHOWN]
