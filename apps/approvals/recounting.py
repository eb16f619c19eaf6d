"""Keeping lists true to the gate's count, which moves with people's roles and accounts."""

from collections.abc import Iterable
from contextlib import suppress

from apps.approvals.quorum import COUNTED_FIELDS, Quorum, quorums_of
from apps.approvals.services import run_refresh
from apps.core.errors import PortalError
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.permissions import Access


def runs_recount(runs: Iterable[Run]) -> dict[int, Quorum]:
    """The quorums of those that wait. A run whose status says otherwise is moved, in place too."""
    waiting = [run for run in runs if run.is_waiting]
    quorums = quorums_of(waiting) if waiting else {}
    for run in waiting:
        quorum = quorums[run.pk]
        has_approvals = quorum.counted or quorum.discounted
        if has_approvals and quorum.holds != (run.status == Status.APPROVED):
            # The sweeper logs a run that cannot be checked. It must not take a whole list down.
            with suppress(PortalError):
                run.status = run_refresh(run).status
    return {run.pk: quorums[run.pk] for run in waiting if run.is_waiting}


def visible_runs_recount(access: Access) -> dict[int, Quorum]:
    """Before choosing runs by status, since the sweeper comes by only once a minute."""
    return runs_recount(runs_visible(access).filter(status__in=WAITING).only(*COUNTED_FIELDS))
