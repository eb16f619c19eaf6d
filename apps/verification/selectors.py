from collections.abc import Iterable

from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.verification.models import Probe, Verification
from apps.verification.report import ProbeResult, Report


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


def last_probe_results(stack: Stack) -> list[ProbeResult]:
    """From the latest apply that ran any, for the probes that the stack still has."""
    latest = Verification.objects.filter(
        stack=stack, content__probing__results__0__isnull=False
    ).first()
    names = {probe.name for probe in probes_of(stack)}
    return [each for each in latest.report.probing.results if each.name in names] if latest else []


def _has_verdict(run: Run) -> bool:
    return run.traits.applies_plan and run.status == Status.APPLIED
