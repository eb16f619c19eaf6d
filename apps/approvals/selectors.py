"""What waits for a person."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.accounts.models import Opening, Role
from apps.approvals.models import Decision
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.permissions import Access


def runs_to_approve(access: Access) -> QuerySet[Run]:
    return undecided_by(access.actor.user_id, access.holds(Role.APPROVER, on="stack"))


def count_to_approve(access: Access) -> int:
    return runs_to_approve(access).count()


def undecided_by(user_id: int | None, held: Q) -> QuerySet[Run]:
    """Other people's runs that wait for this user, among those that `held` matches."""
    decided = Decision.objects.filter(run=OuterRef("pk"), user=user_id, withdrawn_at=None)
    waiting = _runs_on(held).filter(status=Status.NEEDS_APPROVAL)
    asked = Run.co_requesters.through.objects.filter(run=OuterRef("pk"), user=user_id)
    opened = Opening.objects.filter(user=user_id)
    return waiting.filter(~Exists(decided), ~Exists(asked), ~Exists(opened), ~Q(requester=user_id))


def runs_to_apply(access: Access) -> QuerySet[Run]:
    return _runs_on(access.holds(Role.OPERATOR, on="stack")).filter(status=Status.APPROVED)


def _runs_on(held: Q) -> QuerySet[Run]:
    return Run.objects.filter(held).select_related("stack__environment")
