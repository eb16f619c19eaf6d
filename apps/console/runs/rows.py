"""A table of runs: its columns as CSV, and its rows as dictionaries, which render quickest."""

from collections.abc import Iterable

from django.db.models import QuerySet
from django.urls import reverse

from apps.approvals.due import recount_of
from apps.approvals.quorum import COUNTED_FIELDS, Quorum
from apps.console.shared import badge_styles, badges
from apps.console.verification.tags import verdict_style
from apps.runs.models import Run
from apps.runs.stopping import canceled_part_way
from apps.verification.selectors import verdicts_of

_LONGEST_TITLE = 90
_OF_RUN = "kind mode is_uploaded reason commit_subject summary created_at requester_name"
_OF_ENVIRONMENT = "slug is_production"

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
    "uploaded": "is_uploaded",
}


def for_table(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Only the columns that a row and its count of approvals need."""
    environment = (f"stack__environment__{name}" for name in _OF_ENVIRONMENT.split())
    return runs.only(*_OF_RUN.split(), "stack__slug", *environment, *COUNTED_FIELDS)


def run_rows(
    runs: Iterable[Run], quorums: dict[int, Quorum] | None = None
) -> list[dict[str, object]]:
    """A page that has just counted passes its `quorums`."""
    runs = list(runs)
    quorums = quorums or recount_of(runs).quorums
    verdicts, part_way = verdicts_of(runs), canceled_part_way(runs)
    return [
        _row(run, quorums.get(run.pk), verdicts.get(run.pk)) | {"is_part_way": run.pk in part_way}
        for run in runs
    ]


def _row(run: Run, quorum: Quorum | None, verdict: str | None) -> dict[str, object]:
    status, verified = badge_styles.status_style(run.status, verdict), verdict_style(verdict or "")
    title = run.reason or run.commit_subject or run.noun.capitalize()
    return {
        "id": str(run.pk),
        "url": reverse("run", args=[run.pk]),
        "title": title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…",
        "kind": badges.kind_badges(run),
        "is_mine_to_approve": getattr(run, "is_mine_to_approve", False),
        "approved_before": getattr(run, "approved_before", None),
        "stack": run.stack.slug,
        "environment": badges.environment_badge(run.stack.environment),
        "status": badges.pill(status),
        "verdict": verified if verdict and verified != status else None,
        "approvals": quorum.tally if quorum else "",
        # An operation's counts are those of a plan that is never applied.
        "counts": "" if run.traits.is_rehearsed else badges.count_badges(run.summary),
        "requester": run.requester_name,
        "time": badges.time_badge(run.created_at),
    }
