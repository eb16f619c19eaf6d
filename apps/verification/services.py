import msgspec

from apps.accounts.models import Role
from apps.core.actor import WORKER, Actor
from apps.core.errors import Conflict
from apps.runs.checks import check_request
from apps.runs.models import Run
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.verification.models import ProbeCheck, Verification
from apps.verification.report import Probing, Report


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


def probe_check_request(*, actor: Actor, stack: Stack, reason: str = "") -> Run:
    Access(actor).require(Role.OPERATOR, stack)
    if not stack.probes.exists():
        raise Conflict(
            f"{stack} has no probes. An administrator adds them in its settings.", code="no_probes"
        )
    reason = reason.strip() or "Probe check"
    return check_request(actor=actor, stack=stack, kind=Run.Kind.PROBES, reason=reason)


def probe_check_store(run: Run, *, probing: Probing) -> None:
    """The caller holds the run's lock, and ends the run in the same transaction."""
    ProbeCheck.objects.create(run=run, stack=run.stack, content=msgspec.to_builtins(probing))
    details = {"probes": {result.name: result.passed for result in probing.results}}
    run_record(actor=WORKER, action="probe.checked", run=run, details=details)
