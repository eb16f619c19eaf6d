"""The probe check: the stack's probes alone, with neither its code nor an engine."""

from apps.pipelines.errors import JobFailed
from apps.pipelines.portal import Probed
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.probing import run_probes


def check(job: JobContext) -> Probed:
    with job.step("Probe"):
        if not (probes := job.portal.probes()):
            raise JobFailed("The stack's probes were deleted before this check started.")
        return Probed(run_probes(job, probes))
