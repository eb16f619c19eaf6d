"""Jobs and their leases. The database is the truth; a message only names a row."""

import logging
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core.actor import PORTAL, WORKER, Actor
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.queue import (
    background_jobs_send,
    job_send,
    jobs_ahead,
    lease_length,
    next_job_send,
    way_make_for,
)
from apps.runs.selectors import active_job
from apps.runs.transitions import run_record, run_transition
from apps.stacks.services.stacks import stack_lock

logger = logging.getLogger(__name__)

_PLAN_INTERRUPTED = "The worker stopped before the plan was done. Nothing was changed. Plan again."
_APPLY_NOT_STARTED = "The worker stopped before the engine started. Nothing was changed."
_APPLY_INTERRUPTED = (
    "The worker stopped during the apply, which is never retried. Some changes may have been "
    "made. Check the resources that were in progress at your provider, then plan again to see "
    "what is left. If the stack's page reports a held lock or unrecovered state, deal with that "
    "first."
)


def job_enqueue(run: Run, phase: Job.Phase, *, is_background: bool = False) -> Job:
    job = run.jobs.create(stack=run.stack, phase=phase, is_background=is_background)
    if not is_background:
        way_make_for(job)
        job_send(job)
    return job


def job_lock(job: Job) -> Job:
    stack = stack_lock(job.stack_id)
    job = Job.objects.select_related("run").get(pk=job.pk)
    job.stack = job.run.stack = stack
    return job


@transaction.atomic
def job_claim(*, job_id: int, worker: str, sandboxed: bool) -> Job | None:
    """None if the job is taken, over, another pool's, or not at the head of its stack's queue."""
    queued = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if (job := queued.only("stack").first()) is None:
        return None
    job = job_lock(job)
    if job.stack.environment.worker_pool not in settings.WORKER_POOLS or jobs_ahead(job).exists():
        return None
    now = timezone.now()
    if not queued.update(
        state=Job.State.RUNNING,
        worker=worker,
        sandboxed=sandboxed,
        shared_network=settings.SANDBOX_NETWORK == "shared",
        claimed_at=now,
        lease_expires_at=now + lease_length(),
    ):
        return None
    job.state = Job.State.RUNNING
    logger.info("The %s started on %s", job, worker, extra={"run_id": job.run_id})
    if job.phase == Job.Phase.PLAN:
        to = Status.PLANNING if job.run.traits.is_approved else Status.RUNNING
        run_transition(actor=WORKER, run=job.run, to=to)
    return job


def job_end(job: Job, state: Job.State) -> None:
    """Free the stack for its next job. The caller holds the lock."""
    job.set(state=state, ended_at=timezone.now())
    logger.info("The %s ended as %s", job, state, extra={"run_id": job.run_id})
    next_job_send(job.stack)
    if job.is_background:
        transaction.on_commit(background_jobs_send, robust=True)


def job_stop(run: Run) -> None:
    """Call off a job whose engine has not started. The caller holds the lock."""
    if job := active_job(run):
        if job.state == Job.State.QUEUED:
            job_end(job, Job.State.CANCELED)
        else:
            job.set(cancel_requested_at=timezone.now())


@transaction.atomic
def apply_exit_record(*, actor: Actor, job: Job, exit_code: int) -> None:
    job = job_lock(job)
    if job.exit_code is not None:
        return
    job.set(exit_code=exit_code)
    run_record(actor=actor, action="apply.exited", run=job.run, details={"exit_code": exit_code})
    if exit_code != 0:
        return
    if job.run.traits.applies_plan:
        job.set(replaces_applied=(job.run.summary or {}).get("replace", 0))
    if job.state == Job.State.RUNNING:
        run_transition(actor=actor, run=job.run, to=Status.VERIFYING)
    else:
        job.set(state=Job.State.SUCCEEDED)
        note = "The worker was out of touch, but the apply ran to its end."
        run_transition(actor=actor, run=job.run, to=Status.APPLIED, note=note)


@transaction.atomic
def job_abandon(*, job: Job, if_expired_by: datetime | None = None) -> None:
    """End a job whose worker is gone. It is never run again."""
    job = job_lock(job)
    if job.state != Job.State.RUNNING:
        return
    if if_expired_by and job.lease_expires_at and job.lease_expires_at > if_expired_by:
        return
    run = job.run
    if run.status == Status.VERIFYING:
        job_end(job, Job.State.SUCCEEDED)
        run_transition(actor=PORTAL, run=run, to=Status.APPLIED)
        return
    job_end(job, Job.State.INTERRUPTED)
    if run.status == Status.APPLY_QUEUED:
        run_transition(
            actor=PORTAL, run=run, to=Status.APPROVED, note=_APPLY_NOT_STARTED, is_error=True
        )
    elif run.can_become(Status.INTERRUPTED):
        note = _APPLY_INTERRUPTED if job.apply_started_at else _PLAN_INTERRUPTED
        run_transition(actor=PORTAL, run=run, to=Status.INTERRUPTED, note=note)


def jobs_abandon_silent() -> None:
    now = timezone.now()
    for job in Job.objects.filter(state=Job.State.RUNNING, lease_expires_at__lt=now):
        job_abandon(job=job, if_expired_by=now)
