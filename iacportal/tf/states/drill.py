"""What a refresh-only plan of an old state says about restoring it."""

from typing import Literal

from msgspec import Struct

from iacportal.tf.formats.plan import Plan
from iacportal.tf.formats.state import Instance, State
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.review.changes import describe_resource
from iacportal.tf.review.drift import Drift, drift_findings, real_drift
from iacportal.tf.states.comparison import Difference, difference

FORMAT_VERSION = 1
MAX_LISTED = 100


class Lack(Struct):
    """An object that the current state manages, and that a restore would orphan."""

    address: str
    is_replacement: bool  # The version has an earlier object at this address.


class DrillReport(Struct):
    """Its lists hold the first `MAX_LISTED` of what is counted."""

    resource_count: int
    difference_count: int
    differences: list[Difference]
    current_serial: int
    lack_count: int
    lacks: list[Lack]

    @property
    def result(self) -> Literal["matches", "incomplete", "differs"]:
        return "differs" if self.differences else "incomplete" if self.lacks else "matches"


def drill_report(plan: Plan, *, restored: State, current: State, scrubber: Scrubber) -> DrillReport:
    """The scrubber must know the secrets of the plan and of both states."""
    drifts = _mismatches(plan, scrubber)
    moves = {each.previous_address: each.address for each in plan.resource_drift or ()}
    held = _managed(restored)
    objects = {(moves.get(each.address, each.address), each.id) for each in held}
    objects |= {(each.address, each.id) for each in held}
    addresses = {address for address, _ in objects}
    lacks = [each for each in _managed(current) if (each.address, each.id) not in objects]
    return DrillReport(
        resource_count=len(held),
        difference_count=len(drifts),
        differences=[_described(drift, scrubber) for drift in drifts[:MAX_LISTED]],
        current_serial=current.serial,
        lack_count=len(lacks),
        lacks=[
            Lack(scrubber.text(each.address), each.address in addresses)
            for each in lacks[:MAX_LISTED]
        ],
    )


def _mismatches(plan: Plan, scrubber: Scrubber) -> list[Drift]:
    """Neither noise nor what a service changes by itself."""
    drifts = real_drift(plan)
    findings = drift_findings(plan, drifts, scrubber)
    by_hand = {finding.address for finding in findings if finding.rule != "drift-computed"}
    return [drift for drift in drifts if drift.resource.address in by_hand]


def _described(drift: Drift, scrubber: Scrubber) -> Difference:
    if not drift.paths:
        address = scrubber.text(drift.resource.address)
        return difference(address, "removed", ["The provider no longer finds this object."], [])
    change = describe_resource(drift.resource, "update", scrubber)
    return difference(change.address, "changed", [], change.rows)


def _managed(state: State) -> list[Instance]:
    return [each for each in state.instances() if each.mode == "managed"]
