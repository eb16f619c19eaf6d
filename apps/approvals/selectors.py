"""What waits for a person."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.accounts.models import Role
from apps.approvals.models import Decision
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.permissions import Access


def runs_to_approve(access: Access) -> QuerySet[Run]:
    user_id = access.actor.user_id
    decided = Decision.objects.filter(run=OuterRef("pk"), user=user_id, withdrawn_at=None)
    waiting = _runs_held(access, Role.APPROVER).filter(status=Status.NEEDS_APPROVAL)
    return waiting.filter(~Exists(decided), ~Q(requester=user_id))


def runs_to_apply(access: Access) -> QuerySet[Run]:
    return _runs_held(access, Role.OPERATOR).filter(status=Status.APPROVED)


def _runs_held(access: Access, role: Role) -> QuerySet[Run]:
    return Run.objects.filter(access.holds(role, on="stack")).select_related("stack__environment")
