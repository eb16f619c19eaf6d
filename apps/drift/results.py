"""Recording that a check has begun, and what it found."""

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.drift.incidents import incidents_update
from apps.drift.models import CheckResult
from apps.drift.schedule import GRACE, next_start_of, watch_of
from apps.plans.models import Change, Finding
from apps.plans.storing import change_rows, finding_rows, rows_store
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock
from iacportal.tf.review.drift_check import Verdict
from iacportal.tf.review.plan_review import Review

DIFFS_KEPT = 30


@transaction.atomic
def check_begin(run: Run) -> None:
    """What must be done even for a check that fails, or whose worker dies."""
    stack = stack_lock(run.stack_id)
    watch = watch_of(stack)
    watch.unsettled_at = timezone.now()
    watch.save()
    _old_diffs_delete(stack)


def result_store(run: Run, *, verdict: Verdict, review: Review) -> None:
    """The caller holds the stack's lock."""
    watch, now = watch_of(run.stack), timezone.now()
    is_settled = verdict.outcome in ("in_sync", "informational")
    following = next_start_of(run.stack)
    watch.outcome, watch.checked_at = verdict.outcome, now
    watch.overdue_at = following + GRACE if following else None
    watch.unsettled_at = None if is_settled else now
    watch.save()
    if verdict.outcome != "in_sync":
        # Not `review_store`, which would also compare it with the stack's previous plan.
        rows_store(owner=run, changes=change_rows(review), findings=finding_rows(review))
        run.summary = msgspec.to_builtins(review.summary)
        run.save(update_fields=["summary"])
    CheckResult.objects.create(
        run=run,
        outcome=verdict.outcome,
        drifted=len(verdict.drifted),
        quieted=incidents_update(run, verdict),
        informational=verdict.informational,
        unapplied=verdict.unapplied,
        failed_assertions=verdict.failed_assertions,
    )


def _old_diffs_delete(stack: Stack) -> None:
    """Lasting drift would store the same diff at each check. The runs stay, for the figures."""
    with_diff = stack.runs.filter(kind=Run.Kind.DRIFT, summary__isnull=False)
    if older := list(with_diff.values_list("pk", flat=True)[DIFFS_KEPT - 1 :]):
        Change.objects.filter(run__in=older).delete()
        Finding.objects.filter(run__in=older).delete()
        Run.objects.filter(pk__in=older).update(summary=None)
