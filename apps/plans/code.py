"""The code beside a plan: what to compare it with, and the stored result."""

from collections.abc import Sequence

import msgspec

from apps.plans.models import StoredCode
from apps.plans.selectors import sealed_plan_of
from apps.runs.models import Run
from iacportal.tf.code_diff.model import Base, CodeDiff


def base_of(run: Run) -> Base:
    if (plan := sealed_plan_of(run)) is None:
        return Base(run.pk, run.commit, run.stack.path, [run.stack.path])
    manifest = plan.manifest
    return Base(run.pk, run.commit, manifest.path, list(manifest.watched), manifest.downloads or {})


def code_of(run: Run, *, earlier: int | None = None) -> CodeDiff | None:
    """Since the last apply before it, or since the approved plan `earlier`."""
    stored = StoredCode.objects.filter(run=run, earlier=earlier).first()
    return stored.diff if stored else None


def code_store(*, run: Run, since_apply: CodeDiff, since_earlier: Sequence[CodeDiff]) -> None:
    diffs = [(None, since_apply), *((each.base_run, each) for each in since_earlier)]
    StoredCode.objects.bulk_create(
        StoredCode(run=run, earlier_id=earlier, diff_json=msgspec.json.encode(diff).decode())
        for earlier, diff in diffs
    )
