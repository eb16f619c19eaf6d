"""The rows of a table of runs, as dictionaries, which a template reads quickest."""

from django.db.models import QuerySet
from django.urls import reverse

from apps.approvals.quorum import approvals_required
from apps.console import marks
from apps.runs.models import Run

_LONGEST_TITLE = 90
_OF_RUN = (
    "kind mode status is_emergency reason commit_subject summary created_at requester_name "
    "requester_is_person required_approvals needs_extra_approver"
)
_OF_ENVIRONMENT = "slug is_production required_approvals"


def for_table(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Only the columns that a row shows."""
    environment = (f"stack__environment__{name}" for name in _OF_ENVIRONMENT.split())
    return runs.only(*_OF_RUN.split(), "stack__slug", *environment)


def run_row(run: Run) -> dict[str, object]:
    title = run.reason or run.commit_subject or run.noun.capitalize()
    row: dict[str, object] = {
        "id": str(run.pk),
        "url": reverse("run", args=[run.pk]),
        "title": title if len(title) <= _LONGEST_TITLE else f"{title[: _LONGEST_TITLE - 1]}…",
        "kind": marks.kind_marks(run),
        "is_mine_to_approve": getattr(run, "is_mine_to_approve", False),
        "stack": run.stack.slug,
        "environment": marks.environment_mark(run.stack.environment),
        "status": marks.status_mark(run.status),
        "approvals": "",
        # An operation's counts are those of a plan that is never applied.
        "counts": "" if run.kind == Run.Kind.STATE else marks.count_marks(run.summary),
        "requester": run.requester_name,
        "time": marks.time_mark(run.created_at),
    }
    if run.is_waiting and (given := getattr(run, "approvals", None)) is not None:
        row["approvals"] = f"{given} of {approvals_required(run)}"
    return row
