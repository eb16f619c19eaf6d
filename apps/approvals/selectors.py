"""What waits for a person."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.accounts.models import Opening, Role
from apps.approvals.due import AS_STORED, Recount
from apps.approvals.models import Decision
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.permissions import Access


def runs_to_approve(access: Access, recount: Recount = AS_STORED) -> QuerySet[Run]:
    """Other people's runs that wait for this user."""
    user_id = access.actor.user_id
    decided = Decision.objects.filter(run=OuterRef("pk"), user=user_id, withdrawn_at=None)
    waiting = _runs_on(access, Role.APPROVER).filter(recount.status_in(Status.NEEDS_APPROVAL))
    asked = Run.co_requesters.through.objects.filter(run=OuterRef("pk"), user=user_id)
    opened = Opening.objects.filter(user=user_id)
    return waiting.filter(~Exists(decided), ~Exists(asked), ~Exists(opened), ~Q(requester=user_id))


def count_to_approve(access: Access, recount: Recount = AS_STORED) -> int:
    return runs_to_approve(access, recount).count()


def runs_to_apply(access: Access, recount: Recount = AS_STORED) -> QuerySet[Run]:
    return _runs_on(access, Role.OPERATOR).filter(recount.status_in(Status.APPROVED))


def _runs_on(access: Access, role: Role) -> QuerySet[Run]:
    return Run.objects.filter(access.holds(role, on="stack")).select_related("stack__environment")
