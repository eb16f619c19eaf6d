"""Which plan that a person has approved makes the same changes as one that waits."""

from collections import Counter
from collections.abc import Collection
from functools import cache

from django.db.models import Exists, OuterRef, Q

from apps.approvals.models import Decision
from apps.plans.code import code_of
from apps.plans.models import Change, Finding, StoredCode
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Run
from apps.runs.selectors import APPLY_STARTED
from apps.stacks.permissions import Access

_OF_A_CHANGE = ("section", "address", "deposed", "action", "format", "shown_hash", "fingerprint")
# A plan with one of these does more than its changes say.
_BEYOND_CHANGES = ("action-invoked", "plan-errored")

_Changes = Counter[tuple[object, ...]]


def repeats_marked(access: Access, runs: list[Run]) -> list[Run]:
    """For a list: each run gets `approved_before`, the ID of an equal plan or None."""
    waiting = [run.pk for run in runs if run.is_waiting]
    repeated = approvals_repeated(access.actor.user_id, waiting)
    for run in runs:
        vars(run)["approved_before"] = repeated[run.pk].run_id if run.pk in repeated else None
    return runs


def approvals_repeated(user_id: int | None, run_ids: Collection[int]) -> dict[int, Decision]:
    """By run ID: this person's approval of an equal plan, whose code it has been compared with.

    It takes one query if there is none.
    """
    mine = Decision.objects.filter(user=user_id)
    compared = StoredCode.objects.filter(
        Exists(mine.filter(run=OuterRef("earlier"), approves=True, withdrawn_at=None)),
        ~Exists(mine.filter(run=OuterRef("run"))),
        ~Q(run__requester=user_id),
        run__in=run_ids,
        run__status__in=WAITING,
    )
    # The last of each run's is the oldest.
    oldest = dict(compared.order_by("-earlier").values_list("run", "earlier"))
    runs = Run.objects.filter(pk__in=oldest).select_related("sealed_plan")
    found = {run.pk: _repeated(user_id, run, oldest[run.pk]) for run in runs}
    return {pk: approval for pk, approval in found.items() if approval}


def _repeated(user_id: int | None, run: Run, oldest: int) -> Decision | None:
    """The last word on these changes counts: an apply, a rejection or a withdrawal ends it."""
    mine = Decision.objects.filter(user=user_id)
    earlier = Run.objects.filter(stack=run.stack_id, kind=run.kind, pk__range=(oldest, run.pk - 1))
    decided = earlier.annotate(was_started=APPLY_STARTED).filter(
        Exists(mine.filter(run=OuterRef("pk"))) | Q(was_started=True) | Q(status=Status.REJECTED),
        sealed_plan__isnull=False,
    )
    changes_of = cache(_changes_of)
    for other in decided.select_related("sealed_plan"):
        if _target_of(other) != _target_of(run):
            continue
        if changes_of(run.pk) is None or changes_of(other.pk) != changes_of(run.pk):
            continue
        approval = mine.filter(run=other, approves=True, withdrawn_at=None).first()
        if other.was_started or other.status == Status.REJECTED or approval is None:
            return None
        # A provisioner's command is in no plan, so only the code can show that it differs.
        if (code := code_of(run, earlier=other.pk)) and code.is_complete:
            approval.run = other
            return approval
    return None


def _target_of(run: Run) -> list[object]:
    """What it was asked to do, to which state, and as whom."""
    manifest = run.sealed_plan.manifest
    return [
        *(run.mode, run.replace, run.targets, run.is_emergency, manifest.flags, run.summary),
        *(run.state_address, manifest.backend, manifest.state.lineage, manifest.aws),
        *(manifest.fingerprints.get(name) for name in ("identity", "pool")),
    ]


def _changes_of(run_id: int) -> _Changes | None:
    """Of resources, outputs and drift, by their real values. None if they cannot be compared."""
    changes = Counter(Change.objects.filter(run=run_id).order_by().values_list(*_OF_A_CHANGE))
    is_whole = changes and all(fingerprint for *_, fingerprint in changes)
    if not is_whole or Finding.objects.filter(run=run_id, rule__in=_BEYOND_CHANGES).exists():
        return None
    return changes
