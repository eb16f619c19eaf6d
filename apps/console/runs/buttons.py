"""Why a button is disabled, in the words that its service would refuse with. Empty if it is not."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from apps.accounts.models import Role
from apps.approvals import gate
from apps.approvals.emergencies import require_may_review
from apps.approvals.services import require_may_approve
from apps.core.errors import Conflict, PortalError
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.transitions import require_can_become
from apps.signon.rules import require_proof
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import require_not_archived

P = ParamSpec("P")


def _refusal_of(check: Callable[P, None]) -> Callable[P, str]:
    @wraps(check)
    def explain(*args: P.args, **kwargs: P.kwargs) -> str:
        try:
            check(*args, **kwargs)
        except PortalError as refusal:
            return refusal.detail
        return ""

    return explain


why_not_approve = _refusal_of(require_may_approve)
why_not_review = _refusal_of(require_may_review)
why_not_proved = _refusal_of(require_proof)


@_refusal_of
def why_not_plan(access: Access, stack: Stack) -> None:
    access.require(Role.OPERATOR, stack)
    require_not_archived(stack)


@_refusal_of
def why_not_apply(access: Access, run: Run, checks: list[gate.Check]) -> None:
    access.require(Role.OPERATOR, run.stack)
    # A worker's check is made afresh at each attempt, so its last result does not stop one.
    if failure := gate.decisive_failure([check for check in checks if not check.by_worker]):
        raise Conflict(failure.problem or "")
    require_can_become(run, Status.APPLY_QUEUED, "applied")
