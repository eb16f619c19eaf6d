"""What waits for a person."""

from django.db.models import Exists, OuterRef, QuerySet

from apps.accounts.models import Role
from apps.approvals.models import Decision
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.permissions import Access


def runs_to_approve(access: Access) -> QuerySet[Run]:
    user_id = access.actor.user_id
    decided = Decision.objects.filter(run=OuterRef("pk"), user=user_id, withdrawn_at=None)
    return (
        runs_visible(access)
        .filter(~Exists(decided), status=Status.NEEDS_APPROVAL)
        .filter(stack__in=access.stacks(Role.APPROVER))
        .exclude(requester=user_id)
    )


def runs_to_apply(access: Access) -> QuerySet[Run]:
    return runs_visible(access).filter(
        status=Status.APPROVED, stack__in=access.stacks(Role.OPERATOR)
    )
