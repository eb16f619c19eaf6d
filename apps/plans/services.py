"""Storing what a plan job found. The caller holds the run's lock."""

from collections.abc import Sequence

import msgspec

from apps.core import keys
from apps.plans.bundles import Bundle
from apps.plans.manifest import Manifest
from apps.plans.models import Change, Finding, SealedPlan
from apps.runs.models import Run
from iacportal.git import Commit
from iacportal.tf.review import Review


def review_store(*, run: Run, review: Review) -> None:
    sections = {
        Change.Section.RESOURCE: review.changes,
        Change.Section.DRIFT: review.drift,
        Change.Section.OUTPUT: review.outputs,
    }
    Change.objects.bulk_create(
        (
            Change(
                run=run,
                section=section,
                position=position,
                address=change.address,
                action=change.action,
                diff_json=msgspec.json.encode(change).decode(),
            )
            for section, changes in sections.items()
            for position, change in enumerate(changes)
        ),
        batch_size=1000,
    )
    gravest_first = sorted(review.findings, key=lambda f: Finding.Level.values.index(f.level))
    Finding.objects.bulk_create(
        (
            Finding(run=run, rule=f.rule, level=f.level, address=f.address, message=f.message)
            for f in gravest_first
        ),
        batch_size=1000,
    )
    run.summary = msgspec.to_builtins(review.summary)
    run.save(update_fields=["summary"])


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
