"""Starting the applies that were ordered for later. Each order gets one attempt."""

import logging
from collections.abc import Callable

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.accounts.models import Role
from apps.accounts.tokens import actor_resumed
from apps.approvals import triggers
from apps.approvals.models import ApplyOrder
from apps.approvals.orders import State, environment_covers
from apps.approvals.services import apply_queue, run_refresh
from apps.core.actor import PORTAL, Actor
from apps.core.database import UNAVAILABLE
from apps.core.errors import Forbidden, PortalError
from apps.rollouts.holds import hold_on
from apps.runs.lifecycle import ENDED, Status
from apps.runs.models import Run
from apps.runs.selectors import active_job
from apps.runs.transitions import run_lock, run_record
from apps.stacks.permissions import Access

logger = logging.getLogger(__name__)

_WENT_STALE = "The plan went stale while it waited. Its page says why."
_BROKE = "The portal could not check the run. Its log has the error."
_PENDING = ApplyOrder.objects.filter(state=State.PENDING)


def orders_carry_out() -> None:
    for order in _PENDING.filter(_needs_attention()).select_related("run__stack__environment"):
        try:
            run = order.run
            hold = hold_on(run) if run.is_waiting and not _is_void(order, run) else None
            if hold is None:
                _attend(run)
            elif hold.needs_someone and not order.hold_told_at:
                _tell_of_hold(run, hold.why)
        except UNAVAILABLE:
            raise
        except Exception:
            logger.exception("The %s failed", order, extra={"run_id": order.run_id})
            with transaction.atomic():
                _drop(run_lock(order.run), _BROKE)


def _needs_attention() -> Q:
    is_time = Q(not_before=None) | Q(not_before__lte=timezone.now())
    # An order for a time alone meets the gate at that time, even if an approval has gone since.
    is_ready = Q(run__status=Status.APPROVED) | Q(when_approved=False)
    switched_off = Q(user=None, run__stack__environment__apply_when_approved=False)
    return (is_time & is_ready) | Q(run__status__in=ENDED) | switched_off


@transaction.atomic
def _attend(run: Run) -> None:
    """Under the run's lock, so that a cancel or a second scheduler comes wholly before or after."""
    run = run_lock(run)
    if (order := _PENDING.filter(_needs_attention(), run=run).first()) is None:
        return
    if _is_void(order, run):
        order.delete()
        return
    if run.is_waiting and active_job(run):  # An earlier attempt is still stopping.
        return
    run = run_refresh(run)
    if run.status == Status.STALE:
        _drop(run, _WENT_STALE)
    elif run.ended_at:  # People ended it, or it had nothing to apply: that is no news.
        _PENDING.filter(run=run).update(state=State.DROPPED, changed_at=timezone.now())
    elif run.status == Status.APPROVED or not order.when_approved:
        try:
            actor, digest = _actor_of(order, run), order.digest or run.digest
            apply_queue(actor=actor, run=run, digest=digest, trigger=_trigger_of(order))
        except PortalError as refusal:
            _drop(run, refusal.detail)


@transaction.atomic
def _tell_of_hold(run: Run, why: str) -> None:
    run = run_lock(run)
    untold = _PENDING.filter(_needs_attention(), run=run, hold_told_at=None)
    if run.is_waiting and untold.update(hold_told_at=timezone.now()):
        run_record(actor=PORTAL, action="apply.order_held", run=run, details={"problem": why})


def _is_void(order: ApplyOrder, run: Run) -> bool:
    return order.is_environments and not environment_covers(run)


def _actor_of(order: ApplyOrder, run: Run) -> Actor:
    """With the roles that they hold now, within the scope of the token that they used."""
    if (user := order.user) is None:
        return PORTAL
    if (actor := actor_resumed(user, order.token_id)) is None:
        raise Forbidden(
            f"The token with which {order.user_name} ordered it has been revoked, or has expired."
        )
    if not Access(actor).can(Role.OPERATOR, run.stack):
        raise Forbidden(f"{order.user_name}, who ordered it, is no longer an operator here.")
    return actor


def _trigger_of(order: ApplyOrder) -> triggers.Trigger:
    if order.not_before:
        return triggers.Trigger.schedule(order.not_before)
    return triggers.ENVIRONMENT if order.is_environments else triggers.APPROVAL


def _drop(run: Run, problem: str) -> None:
    """The event is what tells people."""
    dropped = {"state": State.DROPPED, "problem": problem, "changed_at": timezone.now()}
    if _PENDING.filter(run=run).update(**dropped):
        details = {"problem": problem}
        run_record(actor=PORTAL, action="apply.order_dropped", run=run, details=details)


LOOPS: tuple[Callable[[], None], ...] = (orders_carry_out,)
