"""After an apply that succeeded: a fresh plan, then the stack's probes."""

import logging
import traceback
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec import structs

from apps.core.text import storable
from apps.pipelines.errors import EXPLAINED, JobCanceled, JobFailed
from apps.pipelines.portal import Probe
from apps.pipelines.steps.context import JobContext, failure
from apps.pipelines.steps.engine import HAS_CHANGES, StackEngine, plan_flags
from apps.pipelines.steps.probing import run_probes
from apps.pipelines.steps.root import PLAN_FILE
from apps.verification.convergence import convergence_of
from apps.verification.report import Convergence, Probing, Report

logger = logging.getLogger(__name__)

Part = TypeVar("Part", Convergence, Probing)


def verify(job: JobContext, engine: StackEngine, *, state_is_read: bool) -> Report:
    """Never raises."""
    plan_again = partial(_plan_again, job, engine, state_is_read)
    convergence = _step(job, "Plan again", Convergence, plan_again)
    report = Report(structs.replace(convergence, kind=_kind_of_plan(job)))
    if job.run.mode == "destroy":
        report = structs.replace(report, probing=Probing(skipped_after_destroy=True))
    elif probes := job.portal.probes():
        probe = partial(_probe, job, probes, state_is_read)
        report = structs.replace(report, probing=_step(job, "Probe", Probing, probe))
    job.log(f"Verdict: {report.verdict}. {report.summary}")
    return report


def _step(job: JobContext, name: str, part: type[Part], work: Callable[[], Part]) -> Part:
    """Whatever goes wrong becomes the reason why this part could not be checked."""
    try:
        with job.step(name):
            return work()
    except JobCanceled:
        problem = "The run was canceled just as its apply finished."
    except EXPLAINED as error:
        problem = storable(job.scrubber.text(str(error)))
    except Exception as error:
        trace = job.scrubber.text("".join(traceback.format_exception(error)))
        logger.error("apply job of run %s: %s", job.run.id, trace)
        problem = f"The worker met an unexpected error ({type(error).__name__}). See its log."
    job.log(problem)
    return part(problem=problem)


def _kind_of_plan(job: JobContext) -> str:
    """The fresh plan is of the run's own kind, and says nothing of what a normal one would do."""
    mode = [] if job.run.mode == "normal" else [job.run.mode.replace("_", "-")]
    return " ".join(["targeted", *mode] if job.run.targets else mode)


def _plan_again(job: JobContext, engine: StackEngine, state_is_read: bool) -> Convergence:
    if not state_is_read:
        raise JobFailed("The new state could not be read back, so its secrets could not be hidden.")
    job.limit_time(job.stack.plan_timeout_seconds)
    job.raise_if_stopped()
    engine.drop_to_plan_credentials()
    engine.root.remove(PLAN_FILE)
    flags = [flag for flag in plan_flags(job.run) if not flag.startswith("-replace=")]
    # Not `run_plan`, which would put this plan's wait for the lock in place of the apply's.
    result = engine.run(*engine.plan_args(flags))
    if result.exit_code == 0:
        return Convergence()
    if result.exit_code != HAS_CHANGES:
        engine.learn_from_failed_plan()
        raise failure("The fresh plan", result, job.release(result))
    convergence = convergence_of(engine.read_plan(), job.scrubber)
    job.log(*(f"{each.address}: does not settle" for each in convergence.unsettled))
    return convergence


def _probe(job: JobContext, probes: list[Probe], state_is_read: bool) -> Probing:
    if not state_is_read and any(probe.uses_outputs for probe in probes):
        raise JobFailed("The new state could not be read back, so its outputs are not known.")
    return run_probes(job, probes)
