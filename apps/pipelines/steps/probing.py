"""Running a stack's boundary probes in the job's sandbox."""

from apps.pipelines.portal import Probe
from apps.pipelines.steps.context import JobContext
from apps.verification.report import ProbeResult, Probing
from iacportal.probes.checks import Outcome
from iacportal.sandbox.probing import probe_in_sandbox

# Beyond the probes' own deadlines, for starting their program.
_PROBE_SLACK_SECONDS = 60


def run_probes(job: JobContext, probes: list[Probe]) -> Probing:
    job.limit_time(max(probe.deadline_seconds for probe in probes) + _PROBE_SLACK_SECONDS)
    job.raise_if_stopped()
    probed = iter(
        probe_in_sandbox(
            job.sandbox,
            [probe.spec for probe in probes if not isinstance(probe.spec, str)],
            folder=job.folder.scratch / "probes",
            watch=job.watch,
            keep_fds=[job.folder.lock_fd],
        )
    )
    results = []
    for probe in probes:
        if isinstance(probe.spec, str):
            target, outcome = probe.target, Outcome(passed=False, detail=probe.spec, attempts=0)
        else:
            target, outcome = probe.spec.target, next(probed)
        target, detail = job.scrubber.text(target), job.scrubber.text(outcome.detail)
        found = (outcome.passed, detail, outcome.attempts)
        results.append(ProbeResult(probe.name, probe.kind, target, *found, probe.fingerprint))
    job.log(*(f"{r.name}: {'passed' if r.passed else 'failed'}. {r.detail}" for r in results))
    return Probing(results=results)
