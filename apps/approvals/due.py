"""The status that a waiting run is due, since inputs, roles and the clock all move.

The sweeper stores it once a minute, and a decision before it acts. Readers show it at once and
store nothing, so a run that has been moved here must never be saved.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from django.db.models import Q
from django.utils import timezone

from apps.approvals import gate
from apps.approvals.quorum import COUNTED_FIELDS, Quorum, quorums_of
from apps.core.actor import PORTAL
from apps.core.errors import PortalError
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Run, Transition
from apps.runs.selectors import runs_visible
from apps.stacks.permissions import Access


def due_status(checks: list[gate.Check]) -> tuple[Status, str]:
    """With the reason. A worker's last result moves nothing: it checks afresh at each attempt."""
    for status in (Status.STALE, Status.NEEDS_APPROVAL):
        for check in checks:
            if check.problem and not check.by_worker and check.rule.fallback == status:
                return status, check.problem
    return Status.APPROVED, ""


def move_if_due(run: Run, checks: list[gate.Check]) -> Transition | None:
    """Move a waiting run in memory. Returns the transition that has yet to be stored."""
    status, note = due_status(checks)
    if status == run.status:
        return None
    due = Transition(status=status, note=note, actor_name=PORTAL.name, time=timezone.now())
    _move(run, due)
    return due


def _move(run: Run, due: Transition) -> None:
    run.status = due.status
    run.error, run.ended_at = (due.note, due.time) if due.status == Status.STALE else ("", None)


@dataclass(frozen=True)
class Recount:
    """By run ID: the quorums of runs that wait, and the moves that their counts make due."""

    quorums: dict[int, Quorum] = field(default_factory=dict)
    due: dict[int, Transition] = field(default_factory=dict)

    def status_in(self, *statuses: str) -> Q:
        moving_in = [pk for pk, due in self.due.items() if due.status in statuses]
        return Q(~Q(pk__in=self.due), status__in=statuses) | Q(pk__in=moving_in)

    def moved(self, runs: Iterable[Run]) -> list[Run]:
        runs = list(runs)
        for run in runs:
            if run.is_waiting and run.pk in self.due:
                _move(run, self.due[run.pk])
        return runs


AS_STORED = Recount()


def recount_of(runs: Iterable[Run]) -> Recount:
    """Moves them in memory. Only a run whose count belies its status goes through the gate."""
    waiting = [run for run in runs if run.is_waiting]
    quorums, moves = quorums_of(waiting) if waiting else {}, {}
    for run in waiting:
        quorum = quorums[run.pk]
        has_approvals = quorum.counted or quorum.discounted
        if has_approvals and quorum.holds != (run.status == Status.APPROVED):
            # The sweeper logs a run that cannot be checked. It must not take a whole list down.
            with suppress(PortalError):
                whole = Run.objects.select_related("stack__environment").get(pk=run.pk)
                if due := move_if_due(run, gate.database_checks(whole, quorum)):
                    moves[run.pk] = due
    return Recount({run.pk: quorums[run.pk] for run in waiting if run.is_waiting}, moves)


def recount_visible(access: Access) -> Recount:
    """For choosing runs by status."""
    return recount_of(runs_visible(access).filter(status__in=WAITING).only(*COUNTED_FIELDS))
