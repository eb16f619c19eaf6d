"""The record of what was changed by hand in a stack. Its one running job reads and writes it."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from apps.drift.models import HandEditRecord, Incident
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from iacportal.tf.review.hand_edits import HAND_EDITS_FORMAT, HandEdit


def hand_edits_of(stack: Stack) -> list[HandEdit]:
    record = HandEditRecord.objects.filter(stack=stack).select_related("run").first()
    if record is None:
        still_open = Incident.objects.filter(stack=stack, closed_at=None)
        return [edit for incident in still_open for edit in _edits_in(incident)]
    edits = msgspec.json.decode(record.edits_json, type=list[HandEdit])
    run = record.run
    if run and run.status == Status.APPLIED and run.mode != Run.Mode.REFRESH_ONLY:
        # It made again what was deleted, or was meant to leave nothing.
        return [edit for edit in edits if edit.keys or run.targets]
    return edits


def hand_edits_store(run: Run, edits: Sequence[HandEdit]) -> None:
    # The others run unreviewed code, or plan against a copy of the state.
    if run.traits.plans_branch:
        edits_json = msgspec.json.encode(edits).decode()
        values = {"run": run, "format": HAND_EDITS_FORMAT, "edits_json": edits_json}
        HandEditRecord.objects.update_or_create(stack=run.stack, defaults=values)


def _edits_in(incident: Incident) -> Iterator[HandEdit]:
    """For one that is older than these records. Its evidence names attributes, but is masked."""
    if incident.is_deleted:
        yield HandEdit(incident.address)
    for attribute in incident.evidence.attributes:
        yield HandEdit(incident.address, (re.split(r"[.\[]", attribute.path)[0],))
