"""What changed since a stack's previous plan."""

from collections import Counter

from apps.plans.models import Change, Comparison
from apps.runs.models import Run

_GONE_KEPT = 50
_COMPARED = ("run", "section", "address", "deposed", "action", "shown_hash", "fingerprint")


def comparison_store(*, run: Run, changes: list[Change]) -> None:
    """Also marks each of the changes, which are not saved yet."""
    earlier = run.stack.runs.filter(kind=Run.Kind.PLAN, pk__lt=run.pk, summary__isnull=False)
    if (previous := earlier.first()) is None:
        return
    # Lists, because addresses that differ only in a secret read the same once it is scrubbed.
    unmatched: dict[tuple[str, str, str], list[Change]] = {}
    for old in previous.changes.only(*_COMPARED).order_by("pk"):
        unmatched.setdefault(_identity(old), []).append(old)
    for change in changes:
        olds = unmatched.get(_identity(change))
        change.since_previous = _difference(olds.pop(0), change) if olds else Change.Since.NEW
    gone = [old for olds in unmatched.values() for old in olds]
    counts = Counter(change.since_previous for change in changes)
    Comparison.objects.create(
        run=run,
        previous=previous,
        same=counts[""],
        new=counts[Change.Since.NEW],
        different=counts[Change.Since.DIFFERENT],
        hidden=counts[Change.Since.HIDDEN],
        gone=len(gone),
        first_gone=[
            {"section": old.section, "address": old.address, "action": old.action}
            for old in gone[:_GONE_KEPT]
        ],
    )


def _identity(change: Change) -> tuple[str, str, str]:
    return change.section, change.address, change.deposed


def _difference(old: Change, new: Change) -> str:
    if old.shown_hash != new.shown_hash:
        return Change.Since.DIFFERENT
    return Change.Since.HIDDEN if old.fingerprint != new.fingerprint else ""
