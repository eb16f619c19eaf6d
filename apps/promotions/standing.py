"""Where a plan stands now against the stack that goes first. It changes nothing about the plan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from apps.accounts.models import Role
from apps.promotions.history import history_of
from apps.promotions.record import Attempt, Comparison, History
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.permissions import Access

StandingStatus = Literal["promoted", "ahead", "caught_up", "nothing_shared"]


@dataclass(frozen=True)
class Standing:
    status: StandingStatus
    # Both are None for someone who cannot see that stack.
    first: Stack | None
    verified_in: int | None
    # Of the plan's finding, which stays even once the first stack has caught up.
    level: str


def standing_of(
    access: Access, run: Run, history: Callable[[Stack], History] = history_of
) -> Standing | None:
    """None unless the plan was compared with the stack that it is now promoted from."""
    first = run.stack.promoted_from
    if first is None or not hasattr(run, "promotion_record"):
        return None
    comparison = run.promotion_record.record.comparison
    if comparison is None or comparison.first != first.pk:
        return None
    status: StandingStatus = comparison.status
    verified_in = comparison.verified_in
    if status == "ahead" and (run.is_waiting or run.status == Status.BLOCKED):
        same = (each for each in history(first).attempts if _has_code(each, run, comparison))
        if (latest := next(same, None)) and latest.is_verified:
            status, verified_in = "caught_up", latest.run
    if access.can(Role.VIEWER, first):
        return Standing(status, first, verified_in, comparison.level)
    return Standing(status, None, None, comparison.level)


def _has_code(attempt: Attempt, run: Run, comparison: Comparison) -> bool:
    """Without git, only whole watched paths can be compared. A new plan compares each file."""
    if not comparison.awaited:
        return False
    if attempt.watched is None:
        return attempt.commit == run.commit
    return comparison.awaited.items() <= attempt.watched.items()
