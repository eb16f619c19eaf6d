"""Applying a batch. Any process may move one on at any time: each step is one transaction."""

from django.db import transaction
from django.utils import timezone

from apps.accounts.tokens import actor_resumed
from apps.approvals.models import ApplyOrder
from apps.approvals.orders import waits_for_its_time
from apps.approvals.services import apply_queue, run_refresh
from apps.approvals.triggers import Trigger
from apps.core.actor import PORTAL, Actor
from apps.core.errors import Conflict, Invalid, PortalError
from apps.rollouts.models import MOST_AT_ONCE, USUALLY_AT_ONCE, Batch
from apps.rollouts.planning import batch_of_commit, require_operator_in, stacks_in
from apps.rollouts.progress import Stage, is_left_out, places_in
from apps.rollouts.records import batch_lock, batch_record
from apps.rollouts.selectors import plans_beside
from apps.runs.jobs import job_stop
from apps.runs.lifecycle import ENDED, Status
from apps.runs.models import Job, Run
from apps.runs.selectors import active_job
from apps.runs.transitions import run_lock, run_record, run_transition
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stacks_locked

_FAILED = "An apply failed or was refused."
_NO_STARTER = "The account or the token that started it can no longer be used."


@transaction.atomic
def batch_start(
    *, actor: Actor, batch: Batch, at_once: int = USUALLY_AT_ONCE, keep_going: bool = False
) -> Batch:
    """Or resume it. From now on it applies each plan as this actor, once that is approved."""
    batch = batch_lock(batch.pk)
    operated = require_operator_in(Access(actor), stacks_in(batch))
    _require_at_once(at_once)
    if batch.is_applying:
        raise Conflict(f"Batch {batch.pk} is being applied already.", code="wrong_status")
    if not batch.members.filter(stack__in=operated).exclude(run__status__in=ENDED).exists():
        message = f"No plan of {batch} is left for you to apply."
        raise Conflict(message, code="nothing_left")
    batch.state, batch.note, batch.started_at = Batch.State.APPLYING, "", timezone.now()
    batch.starter_id, batch.starter_token_id = actor.user_id, actor.token_id
    batch.covered = sorted(stack.pk for stack in operated)
    batch.at_once, batch.keep_going = at_once, keep_going
    batch.save()
    options = {"at_once": at_once, "keep_going": keep_going}
    slugs = sorted(stack.slug for stack in operated)
    batch_record(actor=actor, action="batch.started", batch=batch, stacks=slugs, **options)
    # If this fails, the scheduler takes the first step instead.
    transaction.on_commit(lambda: batch_advance(batch.pk), robust=True)
    return batch


def commit_start(
    *, actor: Actor, run: Run, at_once: int = USUALLY_AT_ONCE, keep_going: bool = False
) -> Batch:
    """Apply the plans of this run's commit."""
    if not run.commit:
        raise Conflict(f"Run {run.pk} has not checked out a commit.", code="no_commit")
    beside = plans_beside(run).select_related("stack")
    require_operator_in(Access(actor), [run.stack, *(plan.stack for plan in beside)])
    _require_at_once(at_once)
    batch = batch_of_commit(actor=actor, run=run)
    return batch_start(actor=actor, batch=batch, at_once=at_once, keep_going=keep_going)


@transaction.atomic
def batch_stop(*, actor: Actor, batch: Batch) -> Batch:
    """Applies that a worker has taken run to their end."""
    batch = batch_lock(batch.pk)
    require_operator_in(Access(actor), stacks_in(batch))
    if not batch.is_applying:
        raise Conflict(f"Batch {batch.pk} is not being applied.", code="wrong_status")
    _stop(actor, batch, f"{actor.name} stopped it.")
    return batch


def batch_advance(batch_id: int) -> None:
    """Start every apply whose turn it is, or end the batch."""
    while _step(batch_id):
        pass


def _require_at_once(at_once: int) -> None:
    if not 1 <= at_once <= MOST_AT_ONCE:
        raise Invalid(f"Apply from 1 to {MOST_AT_ONCE} stacks at a time.", field="at_once")


@transaction.atomic
def _step(batch_id: int) -> bool:
    """Whether there may be more to do. One apply at most, since the audit lock must come last."""
    batch = batch_lock(batch_id)
    if not batch.is_applying:
        return False
    places = places_in(batch)
    if not batch.keep_going and any(each.is_new_failure for each in places):
        _stop(PORTAL, batch, _FAILED)
        return False
    if not any(each.is_pending for each in places):
        batch.state = Batch.State.FINISHED
        batch.save(update_fields=["state"])
        undone = [each.run.stack.slug for each in places if each.stage != Stage.DONE]
        batch_record(actor=PORTAL, action="batch.finished", batch=batch, not_applied=undone)
        return False
    room = batch.at_once - sum(each.stage == Stage.APPLYING for each in places)
    if room <= 0 or (turn := next((each for each in places if each.is_ready), None)) is None:
        return False
    if (starter := _starter_of(batch)) is None:
        _stop(PORTAL, batch, _NO_STARTER)
        return False
    is_queued = _apply(starter, batch, turn.run)
    return room > 1 or not is_queued


def _apply(starter: Actor, batch: Batch, run: Run) -> bool:
    run, member = run_lock(run), batch.members.filter(run=run)
    try:
        # It may have been replaced, given a time or called off while this waited for the lock.
        if not member.exists() or waits_for_its_time(run) or is_left_out(batch, run):
            return False
        # Going stale, or losing an approval, is no failure of an apply.
        if run_refresh(run).status != Status.APPROVED:
            return False
        apply_queue(actor=starter, run=run, digest=run.digest, trigger=Trigger.batch(batch.pk))
    except PortalError as refusal:
        _refusal_keep(batch, run, refusal.detail)
        return False
    member.update(job=active_job(run), refusal="", refused_at=None)
    return True


def _refusal_keep(batch: Batch, run: Run, problem: str) -> None:
    """It was also the one attempt of any order to apply the run. The event tells people."""
    # Never before the start, whatever this host's clock says, or it would be tried again.
    now = max(filter(None, (timezone.now(), batch.started_at)))
    batch.members.filter(run=run).update(refusal=problem, refused_at=now)
    order = ApplyOrder.objects.filter(run=run, state=ApplyOrder.State.PENDING)
    order.update(state=ApplyOrder.State.DROPPED, problem=problem, changed_at=now)
    run_record(actor=PORTAL, action="apply.order_dropped", run=run, details={"problem": problem})


def _starter_of(batch: Batch) -> Actor | None:
    """As they are now, and within the scope of the token that they came with."""
    if (user := batch.starter) is None or not user.is_active:
        return None
    return actor_resumed(user, batch.starter_token_id)


def _stop(actor: Actor, batch: Batch, note: str) -> None:
    queued = batch.members.filter(job__state=Job.State.QUEUED)
    stacks = list(stacks_locked().filter(pk__in=queued.values("stack")))
    batch.state, batch.note = Batch.State.STOPPED, note
    batch.save(update_fields=["state", "note"])
    batch_record(actor=actor, action="batch.stopped", batch=batch, note=note)
    for member in queued.filter(stack__in=stacks).select_related("run__stack"):
        job_stop(member.run)
        note = f"Batch {batch.pk} stopped before this apply started. Nothing was changed."
        run_transition(actor=actor, run=member.run, to=Status.APPROVED, note=note)
