"""Storing what a plan job found. The caller holds the run's lock."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from apps.core import keys
from apps.plans.bundles import Bundle
from apps.plans.manifest import Manifest
from apps.plans.models import Change, Comparison, GeneratedConfig, SealedPlan
from apps.plans.storing import change_rows, finding_rows, rows_store
from apps.runs.models import Run
from iacportal.git import Commit
from iacportal.tf.review.plan_review import Review

_GONE_KEPT = 50
_COMPARED = ("run", "section", "address", "deposed", "action", "shown_hash", "fingerprint")


def review_store(*, run: Run, review: Review) -> None:
    changes = change_rows(review)
    _comparison_store(run=run, changes=changes)
    rows_store(owner=run, changes=changes, findings=finding_rows(review))
    run.summary = msgspec.to_builtins(review.summary)
    run.save(update_fields=["summary"])


def generated_config_store(*, run: Run, text: str) -> None:
    """This alone needs no lock: nothing is decided by it."""
    kept = text[: GeneratedConfig.MAX_CHARACTERS]
    GeneratedConfig.objects.update_or_create(
        run=run, defaults={"text": kept, "is_cut": kept != text}
    )


def plan_seal(*, run: Run, manifest: Manifest, bundle: Bundle, commits: Sequence[Commit]) -> None:
    plan = SealedPlan.objects.create(
        run=run,
        manifest_json=manifest.encode(),
        bundle_name=bundle.name,
        wrapped_key=bundle.wrapped_key,
        commits=msgspec.to_builtins(list(commits)),
    )
    run.digest = keys.sha256(plan.manifest_json)
    run.required_approvals = max(run.required_approvals, run.stack.environment.required_approvals)
    run.save(update_fields=["digest", "required_approvals"])


def _comparison_store(*, run: Run, changes: list[Change]) -> None:
    """Against the stack's previous plan. Also marks the changes, which are not saved yet."""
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
