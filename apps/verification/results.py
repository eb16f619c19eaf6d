"""Each probe's last result, for as long as it is a result of the probe as it is now."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from apps.audit.models import Event
from apps.stacks.models import Stack
from apps.verification.models import Probe
from apps.verification.probes import DEFINING, fingerprint_of, spec_or_refusal
from apps.verification.report import ProbeResult
from apps.verification.selectors import probes_of
from iacportal.tf.doctor import facts


@dataclass(frozen=True)
class LastResult:
    run_id: int
    at: datetime
    result: ProbeResult


def probes_with_results(stack: Stack) -> list[tuple[Probe, LastResult | None]]:
    probes = probes_of(stack)
    found = _latest_results(stack) if probes else []
    return [(probe, _result_for(probe, found)) for probe in probes]


def probe_facts(stack: Stack) -> list[facts.Probe]:
    return [
        facts.Probe(probe.name, last.result.passed, last.result.detail)
        if last
        else facts.Probe(probe.name, None)
        for probe, last in probes_with_results(stack)
    ]


def _latest_results(stack: Stack) -> list[LastResult]:
    """A destroy leaves none: what they were about is gone."""
    probed = Q(content__probing__results__0__isnull=False)
    applied = stack.verifications.filter(probed | Q(content__probing__skipped_after_destroy=True))
    verification, check = applied.first(), stack.probe_checks.first()
    if check and not (verification and verification.created_at > check.created_at):
        return [LastResult(check.run_id, check.created_at, each) for each in check.probing.results]
    if verification is None:
        return []
    results = verification.report.probing.results
    return [LastResult(verification.run_id, verification.created_at, each) for each in results]


def _result_for(probe: Probe, found: list[LastResult]) -> LastResult | None:
    fingerprint = fingerprint_of(probe, spec_or_refusal(probe))
    # Two probes can differ only in their patience, so its own name goes first.
    for last in sorted(found, key=lambda each: each.result.name != probe.name):
        if last.result.fingerprint == fingerprint:
            return last
        if not last.result.fingerprint and last.result.name == probe.name:
            return None if _was_edited(probe, since=last.at) else last
    return None


def _was_edited(probe: Probe, *, since: datetime) -> bool:
    """For a result without a fingerprint, only the audit log can tell."""
    edits = Event.objects.filter(
        stack=probe.stack.slug, action__in=("probe.added", "probe.changed"), time__gt=since
    )
    return any(
        edit.details["name"] == probe.name and edit.details["changes"].keys() & {"name", *DEFINING}
        for edit in edits
    )
