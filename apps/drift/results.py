"""Recording that a check has begun, and what it found."""

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.drift.incidents import incidents_update
from apps.drift.models import CheckResult
from apps.drift.schedule import GRACE, next_start_of, watch_of
from apps.plans.storing import change_rows, finding_rows, rows_store
from apps.runs import lifecycle
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock
from iacportal.tf.drift_check import Verdict
from iacportal.tf.review import Review

CHECKS_KEPT = 30


@transaction.atomic
def check_begin(run: Run) -> None:
    """What must be done even for a check that fails, or whose worker dies."""
    stack = stack_lock(run.stack_id)
    watch = watch_of(stack)
    watch.unsettled_at = timezone.now()
    watch.save()
    _old_checks_delete(stack)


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
        quieted=incidents_update(run, verdict.drifted),
        informational=verdict.informational,
        unapplied=verdict.unapplied,
    )


def _old_checks_delete(stack: Stack) -> None:
    """Canceled ones are counted apart, so that they cannot push out the last that told anything."""
    ended = stack.runs.filter(kind=Run.Kind.DRIFT, status__in=lifecycle.ENDED)
    for checks in (ended.exclude(status=Status.CANCELED), ended.filter(status=Status.CANCELED)):
        older = checks.values_list("pk", flat=True)[CHECKS_KEPT - 1 :]
        Run.objects.filter(pk__in=list(older)).delete()
