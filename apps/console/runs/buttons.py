"""Why each of a run's buttons is disabled. Empty if it is not."""

from apps.accounts.models import Role
from apps.approvals import gate
from apps.approvals.emergencies import require_may_review
from apps.approvals.services import require_may_approve
from apps.console.shared.buttons import refusal_of
from apps.core.errors import Conflict
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.transitions import require_can_become
from apps.signon.rules import require_proof
from apps.stacks.permissions import Access

why_not_approve = refusal_of(require_may_approve)
why_not_review = refusal_of(require_may_review)
why_not_proved = refusal_of(require_proof)


@refusal_of
def why_not_apply(access: Access, run: Run, checks: list[gate.Check]) -> None:
    access.require(Role.OPERATOR, run.stack)
    # A worker's check is made afresh at each attempt, so its last result does not stop one.
    if failure := gate.decisive_failure([check for check in checks if not check.by_worker]):
        raise Conflict(failure.problem or "")
    require_can_become(run, Status.APPLY_QUEUED, "applied")
