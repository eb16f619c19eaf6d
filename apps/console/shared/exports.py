"""The everyday lists as CSV: all their rows, under the page's own filters."""

from apps.console.shared import badge_styles
from apps.console.shared.spreadsheet import columns_as_csv as columns_as_csv
from apps.console.shared.spreadsheet import wants_csv as wants_csv

# Each maps a heading to its column.
RUNS = {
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
