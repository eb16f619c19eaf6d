"""What was approved against what was applied, resource by resource."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from apps.plans.models import Change
from apps.runs.models import Run
from iacportal.tf.formats.events import Progress, ResourceProgress

TROUBLE_FIRST = ("failed", "cut_short", "not_started", "unconfirmed", "done")

_ONCE_OVER = {"running": "cut_short", "pending": "not_started"}
# The engine sends no event for these as it applies.
_STATE_ONLY = ("import", "move", "forget")


@dataclass(frozen=True)
class Applied:
    address: str
    action: str
    status: str


@dataclass(frozen=True)
class Tally:
    resources: list[Applied]
    # The engine's end was not seen, so it may have come further than its last report.
    is_last_report: bool
    # Of the approved changes that were not done, those whose objects are tainted now.
    tainted: list[str]

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter(resource.status for resource in self.resources)
        return {status: counted[status] for status in TROUBLE_FIRST}


def tally_of(run: Run) -> Tally | None:
    """None until a plan's apply has started and ended."""
    if not run.traits.applies_plan or run.ended_at is None:
        return None
    if (job := run.jobs.exclude(apply_started_at=None).first()) is None:
        return None
    reported = {each["address"]: each["status"] for each in job.progress}
    resources = [
        # The engine exits with 0 only when no change is left, whatever it reported on the way.
        Applied(
            address,
            action,
            _status(action, reported.get(address)) if job.exit_code != 0 else "done",
        )
        for address, action in _approved(run)
    ]
    resources.sort(key=lambda resource: TROUBLE_FIRST.index(resource.status))
    undone = {each.address for each in resources if each.status != "done"}
    marked = run.stack.resources.filter(status="tainted").values_list("address", flat=True)
    tainted = [address for address in marked if address in undone] if undone else []
    return Tally(resources, is_last_report=job.exit_code is None, tainted=tainted)


def state_only_changes_confirm(run: Run, progress: Progress) -> None:
    """After a failed apply, the inventory that was read back shows which of these took place."""
    in_state = set(run.stack.resources.values_list("address", flat=True))
    for address, action in _approved(run):
        if action in _STATE_ONLY and (address in in_state) == (action != "forget"):
            resource = progress.resources.setdefault(address, ResourceProgress(action))
            if resource.action in _STATE_ONLY:  # Not an old object that is destroyed beside it.
                resource.status = "done"


def _approved(run: Run) -> Iterable[tuple[str, str]]:
    return run.changes.filter(section=Change.Section.RESOURCE).values_list("address", "action")


def _status(action: str, reported: str | None) -> str:
    status = reported or "pending"
    if action in _STATE_ONLY and status == "pending":
        return "unconfirmed"
    return _ONCE_OVER.get(status, status)
