"""How each figure comes from series of facts."""

from dataclasses import dataclass
from typing import Literal

Names = tuple[str, ...]

PLANS = ("plan_succeeded", "plan_failed", "plan_interrupted")
APPLIES = ("apply_succeeded", "apply_failed", "apply_interrupted")
JOBS = ("queue_wait", "background_job")
CHECKS = ("checked",)
QUORUMS = ("approval_wait",)
DESTROYS = ("destroys_applied", "destroys_part_way")


@dataclass(frozen=True)
class Formula:
    method: Literal["share", "count", "sum", "median", "p95", "top_share"]
    of: Names
    # What a share is a share of. A count or a sum is 0 only if one of these took place.
    among: Names = ()


def _spread(prefix: str, *series: str) -> dict[str, Formula]:
    return {f"{prefix}_median": Formula("median", series), f"{prefix}_p95": Formula("p95", series)}


FORMULAS = {
    "plan_success_rate": Formula("share", ("plan_succeeded",), PLANS),
    "apply_success_rate": Formula("share", ("apply_succeeded",), APPLIES),
    "failed_verifications": Formula("count", ("verification_failed",), ("apply_succeeded",)),
    "gate_refusals": Formula("count", ("refused",), JOBS),
    "canceled": Formula("count", ("canceled",), JOBS),
    "previews": Formula("count", ("preview",), JOBS),
    "drift_checks": Formula("count", ("drift_check",), JOBS),
    # An interrupted job's end is only when its silence was noticed.
    **_spread("plan_duration", "plan_succeeded", "plan_failed"),
    **_spread("apply_duration", "apply_succeeded", "apply_failed"),
    "lock_wait_total": Formula("sum", ("lock_wait",), JOBS),
    **_spread("lock_wait", "lock_wait"),
    "lock_timeouts": Formula("count", ("lock_timeout",), JOBS),
    **_spread("queue_wait", "queue_wait"),
    **_spread("approval_wait", "approval_wait"),
    **_spread("lead_time", "lead_time"),
    "replaces_planned": Formula("sum", ("replaces_planned",), ("plan_succeeded",)),
    "replaces_applied": Formula("sum", ("replaces_applied",), APPLIES),
    "destroys_planned": Formula("sum", ("destroys_planned",), ("plan_succeeded",)),
    "destroys_applied": Formula("sum", DESTROYS, APPLIES),
    "drift_resolve_median": Formula("median", ("incident_resolved",)),
    "manual_changes": Formula("count", ("incident_opened",), CHECKS),
    "outside_state_writes": Formula("count", ("outside_write",), JOBS),
    "policy_blocks": Formula("count", ("plan_blocked",), ("plan_succeeded",)),
    "policy_acknowledged": Formula("count", ("rule_acknowledged",), QUORUMS),
    "policy_exempted": Formula("count", ("rule_exempted",), ("plan_succeeded",)),
    **_spread("recovery", "recovery"),
    "rejection_rate": Formula("share", ("rejected",), ("rejected", "approved")),
    "stale_approvals": Formula("count", ("went_stale",), QUORUMS),
    "top_approver_share": Formula("top_share", ("approval",), QUORUMS),
}
