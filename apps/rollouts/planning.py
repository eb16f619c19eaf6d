"""How plans come to be in a batch."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from apps.accounts.models import Role
from apps.approvals.batches import MOST_PLANS
from apps.core.actor import PORTAL, Actor
from apps.core.errors import Conflict, Forbidden, Invalid, PortalError, validate
from apps.rollouts.models import Batch, Member
from apps.rollouts.progress import TURNED_DOWN, Place, Stage, places_in
from apps.rollouts.records import batch_lock, batch_record
from apps.rollouts.selectors import BATCHABLE, DONE, UNBATCHED, batch_with, plans_beside
from apps.runs.lifecycle import ENDED, Status
from apps.runs.models import Run
from apps.runs.services import plan_request
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.stacks.permissions import Access, no_such_stack
from apps.stacks.services.stacks import require_not_archived, stacks_locked

# So that each approver can sign them all at once.
MOST_STACKS = MOST_PLANS

_GOOD = frozenset(Status) - ENDED | {*DONE}


class Refusal(NamedTuple):
    stack: str
    error: PortalError


def require_operator_anywhere(access: Access) -> None:
    if not access.can_anywhere(Role.OPERATOR):
        raise Forbidden("Planning stacks needs the operator role on them.")


def require_operator_in(access: Access, stacks: Iterable[Stack]) -> list[Stack]:
    """Returns those of them on which they have the role."""
    if not (operated := [stack for stack in stacks if access.can(Role.OPERATOR, stack)]):
        raise Forbidden("This needs the operator role on a stack of the batch.")
    return operated


def stacks_in(batch: Batch) -> list[Stack]:
    return [member.stack for member in batch.members.select_related("stack")]


@transaction.atomic
def batch_plan(
    *, actor: Actor, slugs: Collection[str], reason: str = ""
) -> tuple[Batch, list[Refusal]]:
    """Plan these stacks as a new batch. One refusal does not stop the others."""
    access, slugs = Access(actor), sorted(set(slugs))
    require_operator_anywhere(access)
    if not 0 < len(slugs) <= MOST_STACKS:
        message = f"A batch takes from 1 to {MOST_STACKS} stacks, and {len(slugs):,} were chosen."
        raise Invalid(message, field="stacks")
    batch = Batch(reason=reason.strip(), creator_name=actor.name)
    validate(batch)
    visible = stacks_locked().filter(access.holds(Role.VIEWER), slug__in=slugs)
    found, stacks, refused = {stack.slug: stack for stack in visible}, [], []
    for slug in slugs:
        try:
            if slug not in found:
                raise no_such_stack(slug[:80])
            access.require(Role.OPERATOR, found[slug])
            require_not_archived(found[slug])
            stacks.append(found[slug])
        except PortalError as error:
            refused.append(Refusal(slug, error))
    if not stacks:
        raise Invalid(f"No stack was planned. {refusals_in_words(refused)}", field="stacks")
    _create(actor, batch, stacks=len(stacks))
    for stack in stacks:
        _join(actor, batch, plan_request(actor=actor, stack=stack, reason=batch.reason))
    return batch, refused


def refusals_in_words(refused: list[Refusal], explained: int = 5) -> str:
    sentences = [each.error.detail for each in refused[:explained]]
    if others := ", ".join(each.stack[:80] for each in refused[explained:]):
        sentences.append(f"Also refused: {others}.")
    return " ".join(sentences)


@transaction.atomic
def batch_of_commit(*, actor: Actor, run: Run) -> Batch:
    """The batch that holds this run's commit, made now if there is none."""
    stacks = list(stacks_locked().filter(pk__in=plans_beside(run).values("stack")))
    if batch := batch_with(run):
        if batch.commit:
            return batch
        raise Conflict(f"Run {run.pk} is in {batch}. Apply that batch instead.", code="in_batch")
    # Those that this person cannot apply too, or the stacks that follow them would not wait.
    plans = list(plans_beside(run).filter(UNBATCHED, stack__in=stacks).select_related("stack"))
    if all(plan.status in ENDED for plan in plans):
        raise Conflict("No plan of this commit is left for a batch to apply.", code="nothing_left")
    require_operator_in(Access(actor), (plan.stack for plan in plans))
    batch = Batch(reason=run.commit_subject, commit=run.commit, creator_name=actor.name)
    _create(actor, batch, stacks=len(plans))
    for plan in plans:
        _join(actor, batch, plan)
    return batch


def needs_new_plan(place: Place) -> bool:
    """Not one that people turned down, nor one whose sealed plan can still be used."""
    run = place.run
    has_ended_badly = place.stage in (Stage.FAILED, Stage.DROPPED) and not run.is_waiting
    return has_ended_badly and run.status not in TURNED_DOWN and not run.stack.archived_at


@transaction.atomic
def batch_plan_again(*, actor: Actor, batch: Batch) -> tuple[list[Run], list[Refusal]]:
    """Give a new plan to each stack that needs one. A good one made since is taken as it is."""
    batch, access = batch_lock(batch.pk), Access(actor)
    require_operator_in(access, stacks_in(batch))
    visible = access.stacks().filter(pk__in=batch.members.values("stack"))
    stacks = {stack.pk: stack for stack in stacks_locked().filter(pk__in=visible)}
    plans, refused = [], []
    for place in filter(needs_new_plan, places_in(batch)):
        if stack := stacks.get(place.run.stack_id):
            try:
                access.require(Role.OPERATOR, stack)
                plans.append(_next_plan(actor, batch, place.run))
                _join(actor, batch, plans[-1])
            except PortalError as error:
                refused.append(Refusal(stack.slug, error))
    if not (plans or refused):
        raise Conflict("No stack of this batch needs a new plan.", code="nothing_left")
    return plans, refused


def replan_follow(*, stack: Stack, cause: Run) -> None:
    """Keep a stack in its batch, now that `cause` has changed the outputs that it reads.

    The caller holds the stack's lock, and has seen to it that the stack is planned again.
    """
    latest = stack.runs.filter(kind=Run.Kind.PLAN).first()
    if latest is None or not stack.runs.filter(BATCHABLE, UNBATCHED, pk=latest.pk).exists():
        return
    # An old batch must not draw in plans that have nothing to do with it.
    ended_since = Exists(cause.jobs.filter(apply_started_at__lte=OuterRef("run__ended_at")))
    is_concerned = Q(run__ended_at=None) | Q(ended_since, run__status=Status.STALE)
    if batch := batch_with(cause):
        is_concerned |= Q(batch=batch)
    members = Member.objects.filter(is_concerned, stack=stack).exclude(
        Q(run__status__in=(*TURNED_DOWN, Status.CANCELED))
        | Exists(stack.jobs.filter(run=OuterRef("run"), apply_started_at__isnull=False))
    )
    if member := members.select_related("batch").order_by("run").last():
        _join(PORTAL, member.batch, latest)


def _next_plan(actor: Actor, batch: Batch, old: Run) -> Run:
    stack = old.stack
    newer = stack.runs.filter(kind=Run.Kind.PLAN, pk__gt=old.pk).first()
    if newer and newer.status in _GOOD:
        if stack.runs.filter(BATCHABLE, UNBATCHED, pk=newer.pk).exists():
            return newer
        if newer.status not in ENDED:
            raise Conflict(
                f"{stack} has a newer plan, run {newer.pk}, which cannot join this batch. "
                "Apply or discard that one first."
            )
    return plan_request(actor=actor, stack=stack, reason=batch.reason)


def _create(actor: Actor, batch: Batch, *, stacks: int) -> None:
    batch.save()
    # No names: the actor reads this event, and may not see every stack of a commit.
    details = {"reason": batch.reason, "commit": batch.commit, "stacks": stacks}
    batch_record(actor=actor, action="batch.created", batch=batch, **details)


def _join(actor: Actor, batch: Batch, run: Run) -> None:
    fresh = {"run": run, "job": None, "refusal": "", "refused_at": None}
    if not batch.members.filter(stack=run.stack_id).update(**fresh):
        batch.members.create(stack=run.stack, run=run)
    run_record(actor=actor, action="batch.joined", run=run, details={"batch": batch.pk})
