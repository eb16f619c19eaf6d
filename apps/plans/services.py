"""Storing what a plan job found. The caller holds the run's lock."""

from collections.abc import Sequence

import msgspec

from apps.core import keys
from apps.plans.bundles import Bundle
from apps.plans.comparing import comparison_store
from apps.plans.manifest import Manifest
from apps.plans.models import GeneratedConfig, SealedPlan
from apps.plans.storing import change_rows, finding_rows, rows_store
from apps.runs.models import Run
from iacportal.git import Commit
from iacportal.tf.review.plan_review import Review


def review_store(*, run: Run, review: Review) -> None:
    changes = change_rows(review)
    comparison_store(run=run, changes=changes)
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
