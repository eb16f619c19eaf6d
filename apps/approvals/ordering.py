"""Ordering an apply for later, and calling that off. Only `apply_request` ever starts one."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import ApiToken, Role
from apps.approvals import gate
from apps.approvals.orders import State, environment_will_order, order_store, pending_order
from apps.approvals.services import apply_request, require_digest, run_refresh
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid
from apps.core.text import local_time
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.services import plan_request
from apps.runs.transitions import deciding, require_can_become
from apps.stacks.permissions import Access


@transaction.atomic
def plan_request_with_order(
    *, actor: Actor, apply_when_approved: bool | None, **options: Any
) -> Run:
    """None leaves it to the environment, and False overrules the environment."""
    run = plan_request(actor=actor, **options)
    if apply_when_approved and not run.traits.applies_plan:
        raise Invalid("A preview is never applied.", field="apply_when_approved")
    if apply_when_approved is not None and run.traits.applies_plan:
        state = State.PENDING if apply_when_approved else State.CANCELED
        order_store(actor=actor, run=run, state=state, when_approved=apply_when_approved)
    return run


def apply_order(
    *,
    actor: Actor,
    run: Run,
    digest: str,
    apply_when_approved: bool = False,
    not_before: datetime | None = None,
) -> Run:
    """With nothing to wait for, it asks for the apply at once."""
    if not_before and not_before <= timezone.now():
        not_before = None
    if not (apply_when_approved or not_before):
        return apply_request(actor=actor, run=run, digest=digest)
    run_refresh(run)
    with deciding(actor=actor, run=run, action="apply") as run:
        Access(actor).require(Role.OPERATOR, run.stack)
        if not run.is_waiting:
            require_can_become(run, Status.APPLY_QUEUED, "applied")
        if not run.traits.applies_plan:
            raise Conflict(
                f"Only a plan is applied unattended. Carry out this {run.noun} yourself, once it "
                "is approved.",
                code="not_a_plan",
            )
        require_digest(run, digest)
        _require_hope(run, awaits_approval=apply_when_approved)
        if not_before:
            _require_in_time(actor, run, not_before)
        terms = {"digest": digest, "when_approved": apply_when_approved, "not_before": not_before}
        order_store(actor=actor, run=run, **terms)
    return run


def order_cancel(*, actor: Actor, run: Run) -> Run:
    """The run keeps its approvals, and waits for an operator whatever its environment says."""
    with deciding(actor=actor, run=run, action="cancel") as run:
        Access(actor).require(Role.OPERATOR, run.stack)
        if not (pending_order(run) or environment_will_order(run)):
            raise Conflict(
                f"Run {run.pk} is not waiting to be applied unattended. Its status is "
                f"“{run.get_status_display()}”.",
                code="no_order",
            )
        order_store(actor=actor, run=run, state=State.CANCELED, when_approved=False)
    return run


def _require_in_time(actor: Actor, run: Run, not_before: datetime) -> None:
    token = ApiToken.objects.filter(pk=actor.token_id).first() if actor.token_id else None
    for what, expiry, way_on in (
        ("plan", run.expires_at, "plan again nearer to it"),
        ("token", token.expires_at if token else None, "use one that lasts longer"),
    ):
        if expiry and not_before >= expiry:
            raise Invalid(
                f"This {what} expires first, at {local_time(expiry)}. "
                f"Choose an earlier time, or {way_on}.",
                field="not_before",
                code="expires_first",
            )


def _require_hope(run: Run, *, awaits_approval: bool) -> None:
    """Refuse now what waiting cannot mend. A freeze may end, or be lifted, in time."""
    may_pass = {Status.APPROVED, Status.NEEDS_APPROVAL} if awaits_approval else {Status.APPROVED}
    lasting = [check for check in gate.database_checks(run) if check.rule.fallback not in may_pass]
    if failure := gate.decisive_failure(lasting):
        raise Conflict(failure.problem or "", code=f"gate_{failure.rule.key}")
