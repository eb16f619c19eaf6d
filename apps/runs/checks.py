"""Checks, which change nothing and which nobody approves: asking for one, and ending one."""

from collections.abc import Callable

from django.db import transaction

from apps.accounts.models import Role
from apps.core.actor import WORKER, Actor
from apps.runs.jobs import job_end, job_enqueue, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.queue import job_send, way_make_for
from apps.runs.services import run_open
from apps.runs.transitions import run_transition
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock_as


@transaction.atomic
def check_request(*, actor: Actor, stack: Stack, kind: Run.Kind, reason: str = "") -> Run:
    """One that is still queued will see the same, so it is returned in place of a second."""
    stack = stack_lock_as(actor=actor, role=Role.OPERATOR, stack=stack)
    is_background = actor.kind == "system"
    queued = stack.jobs.filter(state=Job.State.QUEUED, run__kind=kind).select_related("run")
    if job := queued.first():
        if job.is_background and not is_background:
            job.set(is_background=False)
            way_make_for(job)
            job_send(job)
        return job.run
    run = Run(stack=stack, kind=kind, reason=reason.strip())
    run_open(actor=actor, run=run)
    job_enqueue(run, Job.Phase.PLAN, is_background=is_background)
    return run


@transaction.atomic
def check_finish(job: Job, store: Callable[[Run], None]) -> None:
    """Store a check's result and end its run, unless the job has been given up meanwhile."""
    job = job_lock(job)
    if job.state == Job.State.RUNNING:
        store(job.run)
        job_end(job, Job.State.SUCCEEDED)
        run_transition(actor=WORKER, run=job.run, to=Status.FINISHED)
