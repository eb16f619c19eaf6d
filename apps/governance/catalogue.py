"""Every figure, with its definition in plain words."""

from dataclasses import dataclass
from typing import Literal

from apps.core.errors import NotFound

# A ratio is from 0 to 1.
Unit = Literal["ratio", "seconds", "count"]
Direction = Literal["up", "down", "neither"]


@dataclass(frozen=True)
class Figure:
    id: str
    group: str
    title: str
    unit: Unit
    good: Direction
    # What its sample size counts, in the plural.
    sample_of: str
    definition: str
    behind: Literal["runs", "incidents"] = "runs"


def _spread(
    prefix: str, group: str, title: str, sample_of: str, what: str
) -> tuple[Figure, Figure]:
    median = f"{what} Half were no longer than this."
    p95 = f"{what} At least 95 in 100 were no longer than this."
    return (
        Figure(f"{prefix}_median", group, f"{title}, median", "seconds", "down", sample_of, median),
        Figure(
            f"{prefix}_p95", group, f"{title}, 95th percentile", "seconds", "down", sample_of, p95
        ),
    )


# fmt: off
FIGURES: tuple[Figure, ...] = (
    Figure(
        "plan_success_rate", "Success", "Plan success rate", "ratio", "up", "plans",
        "Succeeded ÷ (succeeded + failed + interrupted), of the plans that ended in the period. "
        "A plan that policy blocked did succeed. Previews, checks and canceled plans are left out.",
    ),
    Figure(
        "apply_success_rate", "Success", "Apply success rate", "ratio", "up", "applies",
        "Succeeded ÷ (succeeded + failed + interrupted), of the applies that ended in the period. "
        "Canceled applies and refusals at the gate are left out. An apply whose verification "
        "failed did succeed, and is counted apart.",
    ),
    Figure(
        "failed_verifications", "Counted apart", "Failed verifications", "count", "down", "applies",
        "Applies that succeeded in the period, and then failed their verification.",
    ),
    Figure(
        "gate_refusals", "Counted apart", "Refusals at the gate", "count", "neither", "jobs",
        "Attempts to apply that the gate refused in the period, before anything was changed.",
    ),
    Figure(
        "canceled", "Counted apart", "Canceled runs", "count", "neither", "jobs",
        "Runs of a plan that were canceled in the period, at any stage.",
    ),
    Figure(
        "previews", "Counted apart", "Previews", "count", "neither", "jobs",
        "Previews that ended in the period, with any result.",
    ),
    Figure(
        "drift_checks", "Counted apart", "Drift checks", "count", "neither", "jobs",
        "Drift checks that ended in the period, with any result.",
    ),
    *_spread(
        "plan_duration", "Duration", "Plan", "plans",
        "From a worker taking a plan to its end, for the plans that succeeded or failed in the "
        "period.",
    ),
    *_spread(
        "apply_duration", "Duration", "Apply", "applies",
        "From passing the gate to the end of verification, for the applies that succeeded or "
        "failed in the period.",
    ),
    Figure(
        "lock_wait_total", "Lock wait", "Lock wait, in all", "seconds", "down", "jobs",
        "From a job's first refused attempt on the state lock until it got the lock or gave up, "
        "summed over the jobs that ended in the period. It is exact for state that the portal "
        "holds, and an estimate for other backends.",
    ),
    *_spread(
        "lock_wait", "Lock wait", "Lock wait", "waits",
        "From the first refused attempt on the state lock until it was got or given up, for the "
        "jobs that had to wait and ended in the period.",
    ),
    Figure(
        "lock_timeouts", "Lock wait", "Lock time-outs", "count", "down", "jobs",
        "Jobs that ended in the period because they did not get the state lock in time.",
    ),
    *_spread(
        "queue_wait", "Waiting", "Queue wait", "jobs",
        "From queued to started, for the jobs that ended in the period. Checks that the portal "
        "starts by itself are left out, because nobody waits for them.",
    ),
    *_spread(
        "approval_wait", "Waiting", "Approval wait", "runs",
        "From the diff being ready to the quorum, for the runs that first reached their quorum "
        "in the period.",
    ),
    *_spread(
        "lead_time", "Waiting", "Lead time", "applies",
        "From the request to applied, for the plans that were applied in the period.",
    ),
    Figure(
        "replaces_planned", "Replaces and destroys", "Replaces planned", "count", "neither",
        "plans",
        "Resources to be replaced, summed over the plans that succeeded in the period. A change "
        "that was planned twice counts twice.",
    ),
    Figure(
        "replaces_applied", "Replaces and destroys", "Replaces applied", "count", "neither",
        "applies",
        "Resources that were really replaced by the applies that ended in the period. An apply "
        "that stopped part-way counts what it finished.",
    ),
    Figure(
        "destroys_planned", "Replaces and destroys", "Destroys planned", "count", "neither",
        "plans",
        "Resources to be destroyed and not replaced, summed over the plans that succeeded in the "
        "period. A change that was planned twice counts twice.",
    ),
    Figure(
        "destroys_applied", "Replaces and destroys", "Destroys applied", "count", "neither",
        "applies",
        "Resources that were really destroyed, and not replaced, by the applies that ended in "
        "the period. An apply that stopped part-way counts what it finished.",
    ),
    Figure(
        "drift_open", "Drift", "Open incidents", "count", "down", "checks",
        "Drift incidents that were open at the end of the period, whenever they began. Those of "
        "archived stacks are left out.",
        "incidents",
    ),
    Figure(
        "drift_age_median", "Drift", "Age of open incidents, median", "seconds", "down",
        "incidents",
        "From first seen to the end of the period, for the incidents that were open then.",
        "incidents",
    ),
    Figure(
        "drift_resolve_median", "Drift", "Time to resolve, median", "seconds", "down", "incidents",
        "From first seen to closed, for the incidents that were closed in the period.",
        "incidents",
    ),
    Figure(
        "checked_on_schedule", "Drift", "Stacks checked on schedule", "ratio", "up", "stacks",
        "The share of stacks that, at the end of the period, had a drift schedule and no overdue "
        "check. Archived stacks, and those whose first check was not yet due, are left out.",
    ),
    Figure(
        "manual_changes", "Manual changes", "Outside changes", "count", "down", "checks",
        "Drift incidents first seen in the period: one for each resource that was changed "
        "outside its code.",
        "incidents",
    ),
    Figure(
        "outside_state_writes", "Manual changes", "State written outside", "count", "down", "jobs",
        "Times in the period that a run found a state in a stack's own backend that the portal "
        "had not written. Several writes between two runs count as one.",
    ),
    Figure(
        "policy_blocks", "Policy", "Blocked plans", "count", "down", "plans",
        "Plans that a blocking finding stopped in the period.",
    ),
    Figure(
        "policy_acknowledged", "Policy", "Acknowledged findings", "count", "neither", "runs",
        "Findings that approvers acknowledged, once for each rule and run, on the runs that "
        "first reached their quorum in the period.",
    ),
    Figure(
        "policy_exempted", "Policy", "Exempted findings", "count", "down", "plans",
        "Findings that an exemption turned into notices, once for each rule and plan, in the "
        "plans that succeeded in the period.",
    ),
    *_spread(
        "recovery", "Time to recover", "Time to recover", "recoveries",
        "From a failed or interrupted apply, or a failed verification, to the stack's next good "
        "apply, for the recoveries in the period. Failures in a row count once, from the first, "
        "even if that was before the period.",
    ),
    Figure(
        "emergencies", "Emergency changes", "Emergency changes", "count", "down", "applies",
        "Emergency runs that passed the gate in the period.",
    ),
    Figure(
        "emergencies_unreviewed", "Emergency changes", "Awaiting review", "count", "down",
        "applies",
        "Emergency changes that still awaited their review at the end of the period, whenever "
        "they were made.",
    ),
    Figure(
        "rejection_rate", "Health of the control", "Rejection rate", "ratio", "neither", "runs",
        "Rejected ÷ (rejected + approved), of the runs that were rejected or first reached their "
        "quorum in the period. A run that was approved and then rejected counts as rejected only.",
    ),
    Figure(
        "stale_approvals", "Health of the control", "Approvals that went stale", "count", "down",
        "runs",
        "Runs that went stale in the period while at least one approval stood on them.",
    ),
    Figure(
        "top_approver_share", "Health of the control", "Reliance on one approver", "ratio", "down",
        "runs",
        "Of the runs that first reached their quorum in the period, the share that the busiest "
        "approver was part of.",
    ),
)
# fmt: on


_BY_ID = {figure.id: figure for figure in FIGURES}


def figure_get(figure_id: str) -> Figure:
    if figure_id not in _BY_ID:
        raise NotFound(f"There is no figure named {figure_id[:80]!r}.")
    return _BY_ID[figure_id]
