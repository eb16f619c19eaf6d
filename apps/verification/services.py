import msgspec

from apps.core.actor import WORKER
from apps.runs.models import Run
from apps.runs.transitions import run_record
from apps.verification.models import Verification
from apps.verification.report import Report


def verification_record(*, run: Run, report: Report) -> None:
    """The caller holds the run's lock, and ends the run in the same transaction."""
    Verification.objects.create(
        run=run, stack=run.stack, verdict=report.verdict, content=msgspec.to_builtins(report)
    )
    details = {
        "digest": run.digest,
        "summary": report.summary,
        "unsettled": report.convergence.count,
        "probes": {result.name: result.passed for result in report.probing.results},
    }
    run_record(actor=WORKER, action=f"verification.{report.verdict}", run=run, details=details)
