"""After an apply that succeeded: a fresh plan, then the stack's probes."""

import logging
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

from msgspec import structs

from apps.pipelines import host
from apps.pipelines.errors import EXPLAINED, JobCanceled, JobFailed
from apps.pipelines.steps import output
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.plan_command import HAS_CHANGES, plan_args, plan_flags
from apps.pipelines.steps.root import PLAN_FILE
from apps.pipelines.worker.reporter import persistently
from apps.plans.storing import storable
from apps.runs.models import Run
from apps.verification.convergence import convergence_of
from apps.verification.models import Probe
from apps.verification.probes import spec_of, uses_outputs
from apps.verification.report import Convergence, ProbeResult, Probing, Report
from apps.verification.selectors import probes_of
from iacportal.probes.errors import Refused
from iacportal.probes.retrying import Outcome
from iacportal.sandbox.probing import probe_in_sandbox
from iacportal.tf.engine.session import Result

logger = logging.getLogger(__name__)

Part = TypeVar("Part", Convergence, Probing)

# Beyond the probes' own deadlines, for starting their program.
_PROBE_SLACK_SECONDS = 60


def verify(engine: StackEngine, *, var_files: Mapping[str, bytes], state_is_read: bool) -> Report:
    """Never raises. `var_files` are those that were taken away for the apply."""
    context = engine.context
    plan_again = partial(_plan_again, engine, var_files, state_is_read)
    report = Report(_step(context, "Plan again", Convergence, plan_again))
    if context.run.mode == Run.Mode.DESTROY:
        report = structs.replace(report, probing=Probing(skipped_after_destroy=True))
    elif probes := persistently(partial(probes_of, context.stack)):
        probe = partial(_probe, context, probes, state_is_read)
        report = structs.replace(report, probing=_step(context, "Probe", Probing, probe))
    context.log(f"Verdict: {report.verdict}. {report.summary}")
    return report


def _step(context: JobContext, name: str, part: type[Part], work: Callable[[], Part]) -> Part:
    """Whatever goes wrong becomes the reason why this part could not be checked."""
    try:
        with context.step(name):
            return work()
    except JobCanceled:
        problem = "The run was canceled just as its apply finished."
    except EXPLAINED as error:
        problem = storable(context.scrubber.text(str(error)))
    except Exception as error:
        trace = context.scrubber.text("".join(traceback.format_exception(error)))
        logger.error("%s: %s", context.job, trace)
        problem = f"The worker met an unexpected error ({type(error).__name__}). See its log."
    context.log(problem)
    return part(problem=problem)


def _plan_again(
    engine: StackEngine, var_files: Mapping[str, bytes], state_is_read: bool
) -> Convergence:
    context, root = engine.context, engine.root
    if not state_is_read:
        raise JobFailed("The new state could not be read back, so its secrets could not be hidden.")
    context.limit_time(context.stack.plan_timeout_seconds)
    context.raise_if_stopped()
    engine.drop_to_plan_credentials()
    root.remove(PLAN_FILE)
    for name, content in var_files.items():
        root.workdir.write(root.path(name), content)
    flags = [flag for flag in plan_flags(context.run) if not flag.startswith("-replace=")]
    # Not `run_plan`, which would put this plan's wait for the lock in place of the apply's.
    result = engine.run(*plan_args(engine, flags))
    if result.exit_code == 0:
        return Convergence()
    if result.exit_code != HAS_CHANGES:
        raise _failure(engine, result)
    convergence = convergence_of(engine.read_plan(), context.scrubber)
    context.log(*(f"{each.address}: does not settle" for each in convergence.unsettled))
    return convergence


def _failure(engine: StackEngine, result: Result) -> JobFailed:
    # A failed plan often still writes its file, and only that marks what it has read.
    with suppress(*EXPLAINED):
        engine.read_plan()
    diagnostics = output.release(engine.context, result, output.events_of(result))
    return output.failure("The fresh plan", result, diagnostics)


def _probe(context: JobContext, probes: list[Probe], state_is_read: bool) -> Probing:
    if not state_is_read and any(map(uses_outputs, probes)):
        raise JobFailed("The new state could not be read back, so its outputs are not known.")
    specs, outcomes = {}, {}
    for probe in probes:
        try:
            specs[probe] = spec_of(probe)
        except Refused as refusal:
            outcomes[probe] = Outcome(passed=False, detail=str(refusal), attempts=0)
    context.limit_time(max(probe.deadline_seconds for probe in probes) + _PROBE_SLACK_SECONDS)
    context.raise_if_stopped()
    probed = probe_in_sandbox(
        host.sandbox(),
        list(specs.values()),
        folder=context.folder.scratch / "probes",
        watch=context.watch,
        keep_fds=[context.folder.lock_fd],
    )
    outcomes |= zip(specs, probed, strict=True)
    results = [
        ProbeResult(
            name=probe.name,
            kind=probe.kind,
            target=context.scrubber.text(specs.get(probe, probe).target),
            passed=outcomes[probe].passed,
            detail=context.scrubber.text(outcomes[probe].detail),
            attempts=outcomes[probe].attempts,
        )
        for probe in probes
    ]
    context.log(*(f"{r.name}: {'passed' if r.passed else 'failed'}. {r.detail}" for r in results))
    return Probing(results=results)
