"""Whether a run will be applied with nobody there to press the button.

For a list of runs, select `apply_order` and `stack__environment` with them.
"""

from datetime import datetime

from django.utils import timezone

from apps.approvals.models import ApplyOrder
from apps.core.actor import PORTAL, Actor
from apps.core.text import local_time
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.transitions import run_record

State = ApplyOrder.State


def order_of(run: Run) -> ApplyOrder | None:
    return getattr(run, "apply_order", None)


def pending_order(run: Run) -> ApplyOrder | None:
    order = order_of(run)
    return order if order and order.is_pending and not run.ended_at else None


def was_ordered(run: Run) -> bool:
    """Then people rely on being told how its apply went."""
    order = order_of(run)
    return order is not None and order.state != State.CANCELED


def waits_for_its_time(run: Run) -> bool:
    order = pending_order(run)
    return bool(order and order.not_before and order.not_before > timezone.now())


def was_canceled_since(run: Run, moment: datetime | None) -> bool:
    """Calling an apply off must not hand the run to a batch that was started before."""
    order = order_of(run)
    return bool(order and moment and order.state == State.CANCELED and order.changed_at > moment)


def environment_covers(run: Run) -> bool:
    """A destroy or an emergency is applied unattended only if an operator orders that very one."""
    is_everyday = run.traits.applies_plan and run.mode != Run.Mode.DESTROY and not run.is_emergency
    return is_everyday and run.stack.environment.apply_when_approved


def environment_will_order(run: Run) -> bool:
    """When the run's last approval comes."""
    is_ahead = run.status in (Status.QUEUED, Status.PLANNING, Status.NEEDS_APPROVAL)
    return is_ahead and environment_covers(run) and not _has_own_word(run)


def approval_warning(run: Run) -> str:
    """What belongs beside every button that approves the run. Empty if approving starts nothing."""
    order, place = pending_order(run), run.stack.environment.slug
    if order and order.not_before and waits_for_its_time(run):
        time = local_time(order.not_before)
        return f"Once approved, it is applied to {place} at {time}, with no further click."
    if run.status == Status.NEEDS_APPROVAL and (order or environment_will_order(run)):
        return f"The last approval applies it to {place}, with no further click."
    return ""


def environment_order(run: Run) -> None:
    """In the transaction of the approval that completed the quorum.

    So the setting never reaches a plan that was approved before it was switched on.
    """
    if environment_covers(run) and not _has_own_word(run):
        order_store(actor=PORTAL, run=run, when_approved=True, digest=run.digest)


def order_store(*, actor: Actor, run: Run, **terms: object) -> None:
    """In place of any earlier one. The caller holds the lock, and has checked the role."""
    earlier = order_of(run)
    order = ApplyOrder(
        pk=earlier.pk if earlier else None,
        run=run,
        user_id=actor.user_id,
        user_name=actor.name,
        token_id=actor.token_id,
        **terms,
    )
    order.save()
    if order.is_pending:
        details = {name: getattr(order, name) for name in ("digest", "when_approved", "not_before")}
        run_record(actor=actor, action="apply.ordered", run=run, details=details)
    else:
        run_record(actor=actor, action="apply.order_canceled", run=run, details={})


def order_use_up(run: Run) -> None:
    """As its apply is queued, whoever asked. So a run that the gate sends back stays there."""
    ApplyOrder.objects.filter(run=run, state=State.PENDING).update(
        state=State.STARTED, changed_at=timezone.now()
    )


def _has_own_word(run: Run) -> bool:
    order = order_of(run)
    return order is not None and order.state in (State.PENDING, State.CANCELED)
