"""Rejections of a change that has been planned again, which its approvers have to see."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from apps.approvals.models import Decision
from apps.plans.models import Change
from apps.runs.lifecycle import Status
from apps.runs.models import Run

# Drift has already happened, so nobody approves it.
_PROPOSED = ~Q(section=Change.Section.DRIFT)


@dataclass(frozen=True)
class Rejection:
    decision: Decision
    # How many of the rejected run's changes are made again, and how many it had.
    repeated: int = 1
    total: int = 1

    @property
    def is_whole(self) -> bool:
        return self.repeated == self.total

    @property
    def sentence(self) -> str:
        what = "this change" if self.is_whole else "some of these changes"
        decision = self.decision
        return f"{decision.user_name} rejected {what} in run {decision.run_id}: {decision.reason}"


class _Entry(NamedTuple):
    run: int
    section: str
    address: str
    action: str
    shown_hash: str
    fingerprint: str

    @property
    def identities(self) -> set[tuple[str, ...]]:
        """The same change reads the same, or has the same real values under another masking."""
        hashes = filter(None, (self.shown_hash, self.fingerprint))
        return {(self.section, self.address, self.action, each) for each in hashes}


def earlier_rejections(run: Run) -> list[Rejection]:
    """Newest first, for a plan, an operation or a repair. Empty once it is past deciding."""
    if not run.is_undecided:
        return []
    if run.traits.applies_plan:
        return plan_rejections([run])[run.pk]
    decided = run.stack.runs.filter(kind=run.kind, status__in=(Status.REJECTED, Status.APPLIED))
    rejections: list[Rejection] = []
    for other in decided.select_related("state_operation"):
        if _request_of(other) == _request_of(run):
            if other.status == Status.APPLIED:
                break
            rejections += map(Rejection, other.decisions.filter(approves=False))
    return rejections


def _request_of(run: Run) -> list[object]:
    asked = run.state_operation
    names = [asked.source, asked.destination, sorted(asked.addresses), asked.import_id]
    return [asked.kind, *names, asked.version_id, asked.job_id or asked.lock_id]


def plan_rejections(runs: Collection[Run]) -> dict[int, list[Rejection]]:
    """By run ID, newest first: its stack's rejected plans that had any of the same changes.

    A change that was applied after its rejection has been decided anew, and is left out.
    """
    plans = [run for run in runs if run.traits.applies_plan]
    found: dict[int, list[Rejection]] = {run.pk: [] for run in runs}
    of_stacks = Run.objects.filter(kind=Run.Kind.PLAN, stack__in={run.stack_id for run in plans})
    rejections = Decision.objects.filter(approves=False, run__in=of_stacks).select_related("run")
    if not plans or not (decisions := list(rejections.order_by("-pk"))):
        return found
    planned = Change.objects.filter(_PROPOSED, run__in=plans)
    turned_down = Change.objects.filter(_PROPOSED, run__in=[each.run_id for each in decisions])
    if not (rejected := _entries(_like(planned, turned_down))):
        return found
    since = of_stacks.filter(status=Status.APPLIED, pk__gt=min(rejected))
    applied = _entries(_like(planned, Change.objects.filter(_PROPOSED, run__in=since)))
    stack_of = dict(since.filter(pk__in=applied).values_list("pk", "stack"))
    totals = dict(turned_down.order_by().values_list("run").annotate(Count("pk")))
    proposed = _entries(planned)
    for run in plans:
        identities = _identities(proposed[run.pk])
        for decision in decisions:
            if decision.run.stack_id == run.stack_id and decision.run_id != run.pk:
                later = (pk for pk in applied if pk > decision.run_id)
                done = (_identities(applied[pk]) for pk in later if stack_of[pk] == run.stack_id)
                undecided = identities.difference(*done)
                if count := sum(
                    bool(each.identities & undecided) for each in rejected[decision.run_id]
                ):
                    found[run.pk].append(Rejection(decision, count, totals[decision.run_id]))
    return found


def _like(planned: QuerySet[Change], others: QuerySet[Change]) -> QuerySet[Change]:
    """Keeps most of a stack's history in the database."""
    return others.filter(
        Q(shown_hash__in=planned.values("shown_hash"))
        | Q(fingerprint__in=planned.exclude(fingerprint="").values("fingerprint"))
    )


def _entries(changes: QuerySet[Change]) -> defaultdict[int, list[_Entry]]:
    by_run = defaultdict(list)
    for entry in map(_Entry._make, changes.order_by().values_list(*_Entry._fields)):
        by_run[entry.run].append(entry)
    return by_run


def _identities(entries: list[_Entry]) -> set[tuple[str, ...]]:
    return {each for entry in entries for each in entry.identities}
