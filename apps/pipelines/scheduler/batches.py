"""Moving batches on: a worker does when an apply ends, and the scheduler after anything else."""

import logging
from collections.abc import Callable

from apps.core.database import UNAVAILABLE
from apps.pipelines.scheduler.downstream import downstreams_follow
from apps.rollouts.applying import batch_advance
from apps.rollouts.models import Batch
from apps.runs.models import Job
from apps.stacks.models import Stack

logger = logging.getLogger(__name__)


def batch_continue(job_id: int) -> None:
    """After this job, so that the next apply need not wait for the scheduler."""
    applying = Job.objects.filter(
        pk=job_id, phase=Job.Phase.APPLY, run__batch_member__batch__state=Batch.State.APPLYING
    )
    for batch_id, stack_id in applying.values_list("run__batch_member__batch", "stack"):
        if Stack.objects.filter(upstreams=stack_id).exists():
            downstreams_follow()
        batch_advance(batch_id)


def batches_advance() -> None:
    for batch_id in Batch.objects.filter(state=Batch.State.APPLYING).values_list("pk", flat=True):
        try:
            batch_advance(batch_id)
        except UNAVAILABLE:
            raise
        except Exception:
            logger.exception("Batch %s could not be moved on", batch_id)


LOOPS: tuple[Callable[[], None], ...] = (batches_advance,)
