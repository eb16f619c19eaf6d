"""A plan that would apply as soon as it is approved still keeps to its batch's order."""

from apps.rollouts.models import Batch
from apps.rollouts.ordering import Order
from apps.rollouts.progress import places_among, places_in
from apps.rollouts.selectors import batch_with, plans_beside
from apps.runs.models import Run


def why_held(run: Run) -> str:
    """Empty if nothing holds it. It names no stack, so anyone who sees the run may read it."""
    batch = batch_with(run)
    if batch and batch.is_applying and not batch.leaves_out(run.stack_id):
        return f"Batch {batch.pk} applies it in its turn."
    if batch and batch.state == Batch.State.STOPPED:
        return f"Batch {batch.pk} is stopped."
    order = Order()
    if not (before := order.before(run.stack.slug)):
        return ""
    if batch:
        places, where = places_in(batch), f"in {batch}"
    else:
        near = plans_beside(run).filter(stack__slug__in=[run.stack.slug, *before])
        places, where = places_among(near.select_related("stack"), order), "of this commit"
    if any(place.waits_for for place in places if place.run == run):
        return f"A stack that goes first has a plan {where} that is not applied yet."
    return ""
