from collections.abc import Iterable

from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.verification.models import Probe, ProbeCheck, Verification
from apps.verification.report import Report


def verification_of(run: Run) -> str | None:
    """`verified`, `unverified` or `failed`; None for any run but an applied plan."""
    return verdicts_of([run]).get(run.pk)


def verdicts_of(runs: Iterable[Run]) -> dict[int, str]:
    """By run ID, in one query at most."""
    applied = [run.pk for run in runs if _has_verdict(run)]
    if not applied:
        return {}
    recorded = Verification.objects.filter(run__in=applied).values_list("run", "verdict")
    return dict.fromkeys(applied, Verification.Verdict.UNVERIFIED.value) | dict(recorded)


def report_of(run: Run) -> Report | None:
    stored = Verification.objects.filter(run=run).first() if _has_verdict(run) else None
    return stored.report if stored else None


def probes_of(stack: Stack) -> list[Probe]:
    return list(Probe.objects.filter(stack=stack))


def probe_check_of(run: Run) -> ProbeCheck | None:
    return ProbeCheck.objects.filter(run=run).first()


def probe_check_after(run: Run) -> ProbeCheck | None:
    """The stack's latest, if it came after this run."""
    latest = ProbeCheck.objects.filter(stack=run.stack_id).first()
    return latest if latest and run.ended_at and latest.created_at > run.ended_at else None


def _has_verdict(run: Run) -> bool:
    return run.traits.applies_plan and run.status == Status.APPLIED
