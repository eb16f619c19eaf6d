"""One job from claim to end, whatever goes wrong in between."""

import errno
import logging
import os
import socket
import traceback
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from django.db import InterfaceError, OperationalError, transaction

from apps.approvals.starting import Refused, apply_refuse
from apps.core.actor import WORKER
from apps.pipelines import host
from apps.pipelines.errors import EXPLAINED, JobCanceled, JobFailed
from apps.pipelines.folder import OF_RUN, JobFolder
from apps.pipelines.jobs import apply, doctor, drift, drill, plan, rehearsal, state_operation
from apps.pipelines.steps.context import JobContext
from apps.pipelines.worker.reporter import Reporter, persistently
from apps.receipts.services import receipt_try_issue
from apps.runs.jobs import job_claim, job_end, job_enqueue, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.transitions import run_transition
from iacportal.tf.formats.events import Diagnostic
from iacportal.tf.masking.secrets import Scrubber

logger = logging.getLogger(__name__)

# Each does a job's work, and returns what commits its result.
_WORK: dict[tuple[str, str], Callable[[JobContext], Callable[[], None]]] = {
    (Run.Kind.PLAN, Job.Phase.PLAN): plan.plan,
    (Run.Kind.PLAN, Job.Phase.APPLY): apply.apply,
    (Run.Kind.PREVIEW, Job.Phase.PLAN): plan.plan,
    (Run.Kind.STATE, Job.Phase.PLAN): rehearsal.rehearse,
    (Run.Kind.STATE, Job.Phase.APPLY): state_operation.perform,
    (Run.Kind.REPAIR, Job.Phase.APPLY): apply.repair,
    (Run.Kind.DOCTOR, Job.Phase.PLAN): doctor.doctor,
    (Run.Kind.DRIFT, Job.Phase.PLAN): drift.check,
    (Run.Kind.DRILL, Job.Phase.PLAN): drill.drill,
}

_APPLY_CANCELED = "The apply was stopped part-way. Plan again to see what is left."
_DISK_FULL = "The worker's disk is full. Free some space before the next run."
_NO_DATABASE = "The worker could not use the database. Try again when it is back."
_GAVE_WAY = "It gave way to a job that someone is waiting for, and will start again."


def job_execute(job_id: int) -> None:
    worker = f"{socket.gethostname()}:{os.getpid()}"
    job = job_claim(job_id=job_id, worker=worker, sandboxed=host.is_sandboxed())
    if job is None:
        return
    _see_through(job)
    if job.phase == Job.Phase.APPLY:
        receipt_try_issue(actor=WORKER, run=job.run)


def _see_through(job: Job) -> None:
    scrubber = Scrubber()
    with Reporter(job) as reporter:
        try:
            conclude = _work(job, reporter, scrubber)
            persistently(reporter.flush)
            persistently(conclude)
            return
        except JobCanceled:
            reporter.log(["Stopped." if job.run.is_check else "Canceled."])
            conclude = partial(end_canceled, job)
        except Refused as refusal:
            reporter.log([f"Refused: {refusal.rule.label}. {refusal.problem}"])
            conclude = partial(apply_refuse, job, refusal)
        except Exception as error:
            failure = _explain(error, job, scrubber)
            reporter.log([str(failure)])
            conclude = partial(end_failed, job, failure)
        persistently(reporter.flush)
        persistently(conclude)


def _work(job: Job, reporter: Reporter, scrubber: Scrubber) -> Callable[[], None]:
    # Named after the run, so that without a sandbox too, plan and apply see one path.
    folder = JobFolder.create(f"{OF_RUN}{job.run_id}", job_id=job.pk)
    if folder is None:
        raise JobFailed("An earlier attempt is still being cleared away. Try again in a moment.")
    with folder:
        try:
            return _WORK[job.run.kind, job.phase](JobContext(job, reporter, folder, scrubber))
        except EXPLAINED as error:
            # A program cannot say so: its messages go to that disk. Later, the folder is gone.
            if folder.disk_is_full and "disk is full" not in str(error):
                raise JobFailed(f"{_DISK_FULL} {error}", _diagnostics_of(error)) from error
            raise


def _diagnostics_of(error: Exception) -> Sequence[Diagnostic]:
    return error.diagnostics if isinstance(error, JobFailed) else ()


def _explain(error: Exception, job: Job, scrubber: Scrubber) -> JobFailed:
    if isinstance(error, EXPLAINED):
        return JobFailed(scrubber.text(str(error)).replace("\0", ""), _diagnostics_of(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return JobFailed(_DISK_FULL)
    logger.error("%s: %s", job, scrubber.text("".join(traceback.format_exception(error))))
    if isinstance(error, OperationalError | InterfaceError):
        # SQLite's file is on the worker's disk.
        return JobFailed(_DISK_FULL if "disk is full" in str(error) else _NO_DATABASE)
    return JobFailed(
        f"The worker met an unexpected error ({type(error).__name__}). An administrator will "
        f"find it in the worker's log, under “run {job.run_id}”."
    )


@transaction.atomic
def end_canceled(job: Job) -> None:
    job = job_lock(job)
    if job.state != Job.State.RUNNING:
        return
    job_end(job, Job.State.CANCELED)
    if job.gives_way and not job.cancel_requested_at:
        run_transition(actor=WORKER, run=job.run, to=Status.QUEUED, note=_GAVE_WAY)
        job_enqueue(job.run, Job.Phase.PLAN, is_background=job.is_background)
    elif job.run.status in (Status.PLANNING, Status.RUNNING, Status.APPLYING):
        note = _APPLY_CANCELED if job.apply_started_at else ""
        run_transition(actor=WORKER, run=job.run, to=Status.CANCELED, note=note)


@transaction.atomic
def end_failed(job: Job, failure: JobFailed) -> None:
    job = job_lock(job)
    if job.state != Job.State.RUNNING:
        return
    run = job.run
    run.diagnostics = msgspec.to_builtins(list(failure.diagnostics))
    run.save(update_fields=["diagnostics"])
    if run.status == Status.VERIFYING:
        job_end(job, Job.State.SUCCEEDED)
        run_transition(actor=WORKER, run=run, to=Status.APPLIED, note=str(failure))
    elif job.phase == Job.Phase.APPLY and not job.apply_started_at:
        job_end(job, Job.State.REFUSED)
        if run.status == Status.APPLY_QUEUED:
            note = f"The apply did not start, and nothing was changed. {failure}"
            run_transition(actor=WORKER, run=run, to=Status.APPROVED, note=note, is_error=True)
    else:
        job_end(job, Job.State.FAILED)
        run_transition(actor=WORKER, run=run, to=Status.FAILED, note=str(failure))
