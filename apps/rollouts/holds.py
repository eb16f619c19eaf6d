"""A plan that would apply as soon as it is approved still keeps to its batch's order."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q

from apps.approvals.orders import approval_warning
from apps.rollouts.models import Batch, Member
from apps.rollouts.ordering import Order
from apps.rollouts.progress import is_left_out, places_among, places_in
from apps.rollouts.selectors import batch_with, plans_beside
from apps.runs.models import Run


class Hold(NamedTuple):
    # It names no stack, so anyone who sees the run may read it.
    why: str
    # Approvals and time alone will not end it.
    needs_someone: bool


def batch_warning(batch: Batch, run: Run) -> str:
    """Empty unless the batch is going to apply this plan of its own."""
    if not batch.is_applying or is_left_out(batch, run):
        return ""
    return f"Once it is approved, {batch} applies it with no further click."


def approval_warnings(runs: Collection[Run]) -> dict[int, str]:
    """By run ID, for those that will be applied with no further click. Select `apply_order`."""
    members = Member.objects.filter(run__in=runs, batch__state=Batch.State.APPLYING)
    by_batch = {
        member.run_id: warning
        for member in members.select_related("batch", "run__apply_order")
        if (warning := batch_warning(member.batch, member.run))
    }
    return by_batch | {run.pk: warning for run in runs if (warning := approval_warning(run))}


def hold_on(run: Run) -> Hold | None:
    batch = batch_with(run)
    if batch and batch.is_applying and not is_left_out(batch, run):
        return Hold(f"Batch {batch.pk} applies it in its turn.", needs_someone=False)
    if batch and batch.state == Batch.State.STOPPED:
        return Hold(f"Batch {batch.pk} is stopped.", needs_someone=True)
    order = Order()
    if not (before := order.before(run.stack.slug)):
        return None
    near = Q(stack__slug__in=[run.stack.slug, *before])
    if batch:
        places, where = places_in(batch, near), f"in {batch}"
    else:
        plans = plans_beside(run).filter(near).select_related("stack")
        places, where = places_among(plans, order), "of this commit"
    if place := next((each for each in places if each.run == run and each.waits_for), None):
        standing = "cannot be applied as it is" if place.held_by else "is not applied yet"
        why = f"A stack that goes first has a plan {where} that {standing}."
        return Hold(why, needs_someone=bool(place.held_by))
    return None
