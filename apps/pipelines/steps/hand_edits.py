"""Carrying what was changed by hand from one plan of a stack to the next."""

from apps.pipelines.steps.context import JobContext
from iacportal.tf.formats.plan import Plan
from iacportal.tf.review.hand_edits import HandEdit, edits_after


def remember_edits(job: JobContext, plan: Plan, known: list[HandEdit]) -> None:
    """For a plan from `with_edits`, once it is known to be of the stack's own state."""
    is_whole = job.run.mode == "normal" and not job.run.targets
    edits = edits_after(plan, known, is_whole=is_whole)
    if edits or known:
        job.portal.store_hand_edits(edits)
