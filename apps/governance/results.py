"""What a report holds. None always means that there is no data."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from apps.governance.catalogue import Figure
from apps.governance.periods import Period
from apps.governance.timeline import Timeline

# A change is notable from a tenth of the larger value, and from this much in its own unit.
_NOTABLE_SIZE = 0.1
_LEAST_CHANGE = {"ratio": 0.01, "seconds": 5, "count": 1}


@dataclass(frozen=True)
class Reading:
    figure: Figure
    value: float | None
    # How many of `figure.sample_of` it rests on.
    sample: int
    previous: float | None
    # One for each slot of the report's timeline.
    trend: list[float | None]
    is_estimate: bool
    previous_sample: int = 0

    @property
    def change(self) -> float | None:
        if self.value is None or self.previous is None:
            return None
        return self.value - self.previous

    @property
    def is_better(self) -> bool | None:
        """None without a change, or if neither direction is good."""
        if not self.change or self.figure.good == "neither":
            return None
        return (self.change > 0) == (self.figure.good == "up")

    @property
    def notable_change(self) -> float:
        """How far it moved, up to 1. It is 0 for a move too small to call better or worse."""
        now, before = self.value, self.previous
        if now is None or before is None:
            return 0
        if round(distance := abs(now - before), 9) < _LEAST_CHANGE[self.figure.unit]:
            return 0
        # A rate is measured by what it misses: from 98% to 96% is twice the failures.
        larger = 1 - min(now, before) if self.figure.good == "up" else max(now, before)
        size = round(distance / larger, 9)
        return size if size >= _NOTABLE_SIZE else 0


class RuleRow(NamedTuple):
    """The first three count runs."""

    rule: str
    blocked: int
    acknowledged: int
    exempted: int
    exemptions_granted: int


class TriageRow(NamedTuple):
    # A value of `apps.drift.models.Triage`, or empty.
    triage: str
    label: str
    incidents: int


class ApproverRow(NamedTuple):
    name: str
    approvals: int
    # Of the runs that reached their quorum.
    share: float | None
    rejections: int


class StackRow(NamedTuple):
    slug: str
    environment: str
    team: str
    plans: int
    plan_success_rate: float | None
    applies: int
    apply_success_rate: float | None
    lead_time_median: float | None
    lock_wait_total: float | None
    lock_wait_is_estimate: bool
    replaces_applied: int | None
    destroys_applied: int | None
    drift_open: int | None
    manual_changes: int | None
    policy_blocks: int | None
    emergencies: int | None


class Reason(NamedTuple):
    # A whole sentence.
    text: str
    # The figure that it concerns, and the run to open, if there is just one.
    figure_id: str
    run_id: int | None = None


class Attention(NamedTuple):
    slug: str
    environment: str
    # Gravest first.
    reasons: list[Reason]


@dataclass(frozen=True)
class Report:
    period: Period
    # By figure ID, in the catalogue's order.
    readings: dict[str, Reading]
    # Each table has its busiest row first, except that stacks are by name.
    rules: list[RuleRow]
    triage: list[TriageRow]
    approvers: list[ApproverRow]
    stacks: list[StackRow]
    # Gravest first.
    attention: list[Attention]
    # When the rollups were last brought up to date. None if everything was read live.
    rolled_up_at: datetime | None
    timeline: Timeline
