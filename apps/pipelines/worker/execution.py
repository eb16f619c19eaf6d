"""One job from claim to end, whatever goes wrong in between."""

import errno
import logging
import os
import socket
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from apps.approvals.starting import Refused, apply_refuse
from apps.core.actor import WORKER
from apps.core.database import UNAVAILABLE
from apps.pipelines import host, spec
from apps.pipelines.errors import EXPLAINED, GateFailed, JobCanceled, JobFailed
from apps.pipelines.folder import OF_RUN, JobFolder
from apps.pipelines.jobs import (
    apply,
    doctor,
    drift,
    drill,
    plan,
    probes,
    rehearsal,
    state_operation,
)
from apps.pipelines.portal import Outcome
from apps.pipelines.steps.context import JobContext
from apps.pipelines.worker.database import RULES, DatabasePortal
from apps.pipelines.worker.endings import conclude, end_canceled, end_failed
from apps.pipelines.worker.reporter import Reporter, persistently
from apps.receipts.services import receipt_try_issue
from apps.runs.jobs import job_claim
from apps.runs.lifecycle import Status
from apps.runs.models import Job
from iacportal.tf.formats.events import Diagnostic
from iacportal.tf.masking.secrets import Scrubber

logger = logging.getLogger(__name__)

_DISK_FULL = "The worker's disk is full. Free some space before the next run."
_NO_DATABASE = "The worker could not use the database. Try again when it is back."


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
            end = _work(job, reporter, scrubber)
            persistently(reporter.flush)
            persistently(end)
            return
        except JobCanceled:
            reporter.log(["Stopped." if job.run.traits.is_check else "Canceled."])
            end = partial(end_canceled, job)
        except (Refused, GateFailed) as error:
            refusal = _refusal_of(error)
            reporter.log([f"Refused: {refusal.rule.label}. {refusal.problem}"])
            end = partial(apply_refuse, job, refusal)
        except Exception as error:
            failure = _explain(error, job, scrubber)
            reporter.log([str(failure)])
            end = partial(end_failed, job, failure)
        persistently(reporter.flush)
        persistently(end)


def _work(job: Job, reporter: Reporter, scrubber: Scrubber) -> Callable[[], None]:
    """Returns what commits the outcome."""
    # Named after the run, so that without a sandbox too, plan and apply see one path.
    folder = JobFolder.create(f"{OF_RUN}{job.run_id}", job_id=job.pk)
    if folder is None:
        raise JobFailed("An earlier attempt is still being cleared away. Try again in a moment.")
    with folder:
        try:
            portal = DatabasePortal(job, reporter)
            with ExitStack() as unless_done:
                unless_done.callback(portal.discard_bundle)
                context = JobContext(portal.spec, portal, folder, scrubber)
                with context.egress.reporting(_noun(job), portal, scrubber), context:
                    outcome = _do(context)
                unless_done.pop_all()
            return partial(conclude, portal, outcome)
        except EXPLAINED as error:
            # A program cannot say so: its messages go to that disk. Later, the folder is gone.
            if folder.disk_is_full and "disk is full" not in str(error):
                raise JobFailed(f"{_DISK_FULL} {error}", _diagnostics_of(error)) from error
            raise


def _noun(job: Job) -> str:
    traits = job.run.traits
    return traits.act.removeprefix("the ") if job.phase == Job.Phase.APPLY else traits.noun


def _do(job: JobContext) -> Outcome:
    match task := job.spec.task:
        case spec.PlanTask():
            return plan.plan(job, task)
        case spec.ApplyTask():
            return apply.apply(job)
        case spec.RehearsalTask():
            return rehearsal.rehearse(job, task)
        case spec.OperationTask():
            return state_operation.perform(job, task)
        case spec.RepairTask():
            return state_operation.repair(job, task)
        case spec.DoctorTask():
            return doctor.doctor(job, task)
        case spec.DriftTask():
            return drift.check(job)
        case spec.DrillTask():
            return drill.drill(job, task)
        case spec.ProbesTask():
            return probes.check(job)


def _refusal_of(error: Refused | GateFailed) -> Refused:
    if isinstance(error, Refused):
        return error
    fallback = None if error.was_checked else Status.APPROVED
    return Refused(RULES[error.check], str(error), fallback=fallback)


def _diagnostics_of(error: Exception) -> Sequence[Diagnostic]:
    return error.diagnostics if isinstance(error, JobFailed) else ()


def _explain(error: Exception, job: Job, scrubber: Scrubber) -> JobFailed:
    if isinstance(error, EXPLAINED):
        return JobFailed(scrubber.text(str(error)).replace("\0", ""), _diagnostics_of(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return JobFailed(_DISK_FULL)
    logger.error("%s: %s", job, scrubber.text("".join(traceback.format_exception(error))))
    if isinstance(error, UNAVAILABLE):
        # SQLite's file is on the worker's disk.
        return JobFailed(_DISK_FULL if "disk is full" in str(error) else _NO_DATABASE)
    return JobFailed(
        f"The worker met an unexpected error ({type(error).__name__}). An administrator will "
        f"find it in the worker's log, under “run {job.run_id}”."
    )
