"""Batches whose plans and applies end as a test says, without an engine."""

from apps.approvals.services import run_approve
from apps.approvals.starting import apply_start
from apps.core.actor import WORKER
from apps.pipelines.portal import Applied
from apps.pipelines.scheduler.batches import batch_continue
from apps.pipelines.worker.endings import end_applied
from apps.rollouts.planning import batch_plan
from apps.runs.jobs import apply_exit_record
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from tests.support.runs import claim, fail, finish_plan


def plan_of(batch, slug):
    return Run.objects.get(batch_member__batch=batch, stack__slug=slug)


def plans_finish():
    for run in Run.objects.filter(status=Status.QUEUED).order_by("pk"):
        finish_plan(claim(run))


def sign(cast, *runs):
    for run in runs or Run.objects.filter(status=Status.NEEDS_APPROVAL):
        for approver in (cast.approver1, cast.approver2):
            run_approve(actor=approver.actor, run=run, digest=run.digest)


def planned_batch(cast, stacks):
    slugs = [stack.slug for stack in stacks]
    batch, refused = batch_plan(actor=cast.requester.actor, slugs=slugs, reason="Upgrade")
    assert not refused
    plans_finish()
    return batch


def approved_batch(cast, stacks):
    batch = planned_batch(cast, stacks)
    sign(cast)
    return batch


def queued():
    """The stacks whose applies wait for a worker."""
    runs = Run.objects.filter(status=Status.APPLY_QUEUED)
    return " ".join(sorted(runs.values_list("stack__slug", flat=True)))


def take(slug):
    job = claim(Run.objects.get(stack__slug=slug, status=Status.APPLY_QUEUED))
    assert apply_start(job)
    return Job.objects.get(pk=job.pk)


def succeed(job, report=None, *, moves_on=True):
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    end_applied(job, Applied([], report))
    if moves_on:
        batch_continue(job.pk)


def break_off(job):
    apply_exit_record(actor=WORKER, job=job, exit_code=1)
    fail(job)
    batch_continue(job.pk)
