"""Applies after which the state may not know all that was done."""

from django.db import transaction
from django.db.models import Q, QuerySet

from apps.core.actor import WORKER, Actor
from apps.core.errors import NotFound
from apps.runs.jobs import job_lock
from apps.runs.models import WITHOUT_ORDERLY_EXIT, Job
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.states.models import RescuedState


def state_rescue(*, job: Job, content: bytes) -> None:
    rescued = RescuedState(stack_id=job.stack_id, job=job)
    rescued.seal(content)
    with transaction.atomic():
        job = job_lock(job)
        if not RescuedState.objects.filter(job=job).exists():
            rescued.save()
            # This is news even to people who have already checked the state.
            job.set(recovered_at=None)
            run_record(actor=WORKER, action="state.rescued", run=job.run, details={})


def unrecovered_jobs(stack: Stack) -> QuerySet[Job]:
    """Each of these blocks the stack's applies."""
    return all_unrecovered_jobs().filter(stack=stack)


def broken_applies(stack: Stack) -> QuerySet[Job]:
    """Those that ended without saving their last state, whether recovered since or not."""
    unsaved = WITHOUT_ORDERLY_EXIT | Q(rescued_state__isnull=False)
    return stack.jobs.filter(unsaved).exclude(state=Job.State.RUNNING)


def all_unrecovered_jobs() -> QuerySet[Job]:
    # The IDs first, from two short lists. Asked in one query, PostgreSQL reads every apply.
    disorderly = Job.objects.filter(WITHOUT_ORDERLY_EXIT).order_by().values_list("pk", flat=True)
    suspects = list(disorderly.union(RescuedState.objects.values_list("job"), all=True))
    return Job.objects.filter(
        ~Q(state=Job.State.RUNNING),
        pk__in=suspects,
        apply_started_at__isnull=False,
        recovered_at=None,
    )


def rescued_state_of(job: Job) -> RescuedState | None:
    return RescuedState.objects.filter(job=job).defer("sealed").first()


def rescued_state_export(*, actor: Actor, run_id: int) -> bytes:
    if (rescued := RescuedState.objects.filter(job__run=run_id).first()) is None:
        raise NotFound(f"No state was rescued from run {run_id}.")
    content = rescued.read()
    run_record(actor=actor, action="state.rescued_exported", run=rescued.job.run, details={})
    return content
