"""When the portal checks a stack unasked: on its schedule, and after an apply that may mend it."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, OuterRef, Subquery
from django.utils import timezone

from apps.core.actor import PORTAL
from apps.core.schedule import Schedule
from apps.drift.models import DriftStatus, Watch
from apps.drift.selectors import schedule_for, summary_of
from apps.runs.checks import check_request
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock

MAX_OFFSET = timedelta(minutes=30)
# For a due check to wait its turn and run.
GRACE = timedelta(hours=1)

# However many stacks there are, multiples of this lie evenly between 0 and 1.
_GOLDEN_FRACTION = 0.6180339887498949
# So that a sweep stays short after an import or an outage.
_PER_SWEEP = 20


def next_start(schedule: Schedule, stack_id: int, after: datetime) -> datetime:
    """Each stack starts a little after the cron's time, and always before the cron's next."""
    share = stack_id * _GOLDEN_FRACTION % 1
    time = schedule.latest_by(after)
    while True:
        following = schedule.next_after(time)
        offset = share * min(following - time, MAX_OFFSET)
        if (start := time + timedelta(seconds=int(offset.total_seconds()))) > after:
            return start
        time = following


def next_start_of(stack: Stack) -> datetime | None:
    row = schedule_for(stack)
    return next_start(row.schedule, stack.pk, timezone.now()) if row and row.schedule else None


def stack_rebook(stack: Stack) -> Watch:
    """Follow a new schedule, which excuses no check that is overdue. The caller holds the lock."""
    watch, _ = Watch.objects.get_or_create(stack=stack)
    watch.due_at = next_start_of(stack)
    if not (watch.due_at and watch.is_overdue):
        watch.overdue_at = watch.due_at + GRACE if watch.due_at else None
    watch.save()
    return watch


def watch_of(stack: Stack) -> Watch:
    """The caller holds the lock."""
    return Watch.objects.filter(stack=stack).first() or stack_rebook(stack)


def due_checks_request() -> None:
    watches = Watch.objects.filter(stack__archived_at=None)
    applies = Run.objects.filter(
        stack=OuterRef("stack"), kind__in=(Run.Kind.PLAN, Run.Kind.STATE), status=Status.APPLIED
    )
    unsettled = watches.filter(unsettled_at__isnull=False)
    last_apply = Subquery(applies.values("ended_at")[:1])
    # A person's apply is the cause of these, so they do not count as automatic.
    for watch in unsettled.alias(at=last_apply).filter(at__gt=F("unsettled_at"))[:_PER_SWEEP]:
        _request_after_apply(watch)
    if not settings.AUTOMATIC_CHECKS:
        return
    for stack in Stack.objects.filter(drift_watch=None).order_by()[:_PER_SWEEP]:
        with transaction.atomic():
            watch_of(stack_lock(stack.pk))
    for due in watches.filter(due_at__lte=timezone.now()).order_by("due_at")[:_PER_SWEEP]:
        _request_on_schedule(due)


@transaction.atomic
def _request_on_schedule(listed: Watch) -> None:
    stack = stack_lock(listed.stack_id)
    # Since it was listed, it may have been archived, or seen to by a second scheduler.
    unchanged = Watch.objects.filter(pk=listed.pk, due_at=listed.due_at)
    if not stack.archived_at and unchanged.update(due_at=next_start_of(stack)):
        check_request(actor=PORTAL, stack=stack, kind=Run.Kind.DRIFT, reason="Scheduled check")


@transaction.atomic
def _request_after_apply(listed: Watch) -> None:
    stack = stack_lock(listed.stack_id)
    unchanged = Watch.objects.filter(pk=listed.pk, unsettled_at=listed.unsettled_at)
    if summary_of(stack).status in (DriftStatus.IN_SYNC, DriftStatus.UNKNOWN):
        unchanged.update(unsettled_at=None)  # Its last check was canceled.
    elif not stack.archived_at and unchanged.update(unsettled_at=timezone.now()):
        check_request(actor=PORTAL, stack=stack, kind=Run.Kind.DRIFT, reason="Check after an apply")
