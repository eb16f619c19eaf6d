"""An emergency runs on one approval, and stays open until a second approver has reviewed it."""

from django.db.models import QuerySet

from apps.accounts.models import Role
from apps.approvals.confirming import require_confirmed
from apps.approvals.models import EmergencyReview
from apps.approvals.quorum import counted_at_start, requesters_of
from apps.core.actor import Actor
from apps.core.errors import Conflict, Forbidden, Invalid, validate
from apps.runs.models import Run
from apps.runs.selectors import APPLY_STARTED
from apps.runs.transitions import deciding, run_record
from apps.signon.rules import require_proof
from apps.stacks.permissions import Access


def emergencies_made(runs: QuerySet[Run]) -> QuerySet[Run]:
    """One that never passed the gate changed nothing, so there is nothing to review."""
    return runs.filter(APPLY_STARTED, is_emergency=True)


def emergencies_open(runs: QuerySet[Run]) -> QuerySet[Run]:
    return emergencies_made(runs).filter(emergency_review=None)


def awaits_review(run: Run) -> bool:
    return run.is_emergency and emergencies_open(Run.objects.filter(pk=run.pk)).exists()


def require_may_review(access: Access, run: Run) -> None:
    access.require(Role.APPROVER, run.stack)
    actor = access.actor
    if not actor.is_person:
        raise Forbidden("Only people can review an emergency.")
    if not awaits_review(run):
        raise Conflict(f"Run {run.pk} is not an emergency that awaits review.", code="wrong_status")
    approvers = list(counted_at_start(run).values_list("user", flat=True))
    if actor.user_id in requesters_of(run) or approvers == [actor.user_id]:
        raise Forbidden("You took part in it, so another approver must review it.", code="own_run")
    if run.ended_at is None:
        raise Conflict("Review it once it has ended.", code="wrong_status")
    require_confirmed(actor)
    require_proof(actor, run.stack.environment)


def emergency_review(*, actor: Actor, run: Run, note: str) -> Run:
    with deciding(actor=actor, run=run, action="emergency_review") as run:
        require_may_review(Access(actor), run)
        assert actor.user_id is not None
        if not note.strip():
            raise Invalid("Say what you found.", field="note")
        review = EmergencyReview(
            run_id=run.pk, user_id=actor.user_id, user_name=actor.name, note=note.strip()
        )
        validate(review)
        review.save()
        run_record(actor=actor, action="emergency.reviewed", run=run, details={"note": review.note})
    return run
