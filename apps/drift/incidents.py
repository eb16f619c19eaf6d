"""Opening, updating and closing incidents. The caller holds the stack's lock."""

from collections.abc import Mapping

import msgspec
from django.utils import timezone

from apps.audit.services import event_record
from apps.core.actor import WORKER, Actor
from apps.core.text import storable
from apps.drift.models import Incident
from apps.drift.selectors import rules_in_force
from apps.runs.models import Run
from iacportal.tf.review.drift_check import EVIDENCE_FORMAT, Evidence, Verdict


def incidents_update(run: Run, verdict: Verdict) -> int:
    """Bring them in line with a good check. Returns how many resources ignore rules quiet."""
    rules = set(rules_in_force(run.stack).values_list("address", "path"))
    found = {storable(each.change.address): each for each in verdict.drifted}
    quiet = {
        address
        for address, each in found.items()
        if each.attributes and all((address, one.path) in rules for one in each.attributes)
    }
    still_open = Incident.objects.filter(stack=run.stack, closed_at=None)
    known = {each.address: each for each in still_open}
    for address, evidence in found.items():
        if address not in quiet:
            moved_from = storable(evidence.change.previous_address)
            incident = known.pop(address, None) or known.pop(moved_from, None) or Incident()
            incident.address = address
            _see(incident, run, evidence)
    reasons = {storable(address): why for address, why in verdict.false_drift.items()}
    reasons |= dict.fromkeys(quiet, Incident.Resolution.IGNORED)
    for address, incident in known.items():
        why = reasons.get(address, Incident.Resolution.CLEAN)
        incident_close(WORKER, incident, Incident.Resolution(why))
    return len(quiet)


def incident_close(actor: Actor, incident: Incident, resolution: Incident.Resolution) -> None:
    incident.closed_at, incident.resolution = timezone.now(), resolution
    incident.save(update_fields=["closed_at", "resolution"])
    incident_record(actor, "incident.closed", incident, {"resolution": resolution})


def incident_record(
    actor: Actor, action: str, incident: Incident, details: Mapping[str, object]
) -> None:
    event_record(
        actor=actor,
        action=action,
        subject=str(incident),
        stack=incident.stack.slug,
        details={"address": incident.address, **details},
    )


def _see(incident: Incident, run: Run, evidence: Evidence) -> None:
    is_new = incident.pk is None
    incident.stack, incident.run, incident.last_seen_at = run.stack, run, timezone.now()
    incident.format = EVIDENCE_FORMAT
    incident.evidence_json = msgspec.json.encode(evidence).decode()
    if is_new:
        incident.first_seen_at = incident.last_seen_at
    else:
        incident.times_seen += 1
    incident.save()
    if is_new:
        incident_record(WORKER, "incident.opened", incident, {"check": run.pk})
