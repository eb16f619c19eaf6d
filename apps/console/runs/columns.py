"""A list of runs as CSV."""

from apps.console.shared import badge_styles

RUN_COLUMNS = {
    "run": "pk",
    "stack": "stack__slug",
    "environment": "stack__environment__slug",
    "kind": "kind",
    "mode": "mode",
    "emergency": "is_emergency",
    "status": "status",
    "verification": "verification__verdict",
    "requester": "requester_name",
    "reason": "reason",
    "commit": "commit",
    "requested": "created_at",
    "ended": "ended_at",
    **{action: f"summary__{action}" for action in badge_styles.ACTIONS},
}
