"""What the `KEEP_*` settings no longer keep. Each function only selects."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.drills.models import Drill
from apps.plans.models import SealedPlan, StoredCode
from apps.receipts.selectors import runs_owed
from apps.repairs.models import OperationState, StateOperation
from apps.repairs.services import open_repair_run, repair_needed
from apps.runs import lifecycle
from apps.runs.models import Job, LogChunk, Run
from apps.stacks.models import Stack
from apps.states.models import RescuedState, StateLock, StateVersion
from apps.states.recovery import all_unrecovered_jobs
from apps.states.versions import held_version, versions_of

PRUNED_LOG = "This log was pruned: the run is older than IACPORTAL_KEEP_LOGS_DAYS.\n"


def open_runs() -> QuerySet[Run]:
    """Those that have not ended, or have left something to be dealt with."""
    return Run.objects.filter(
        ~Q(status__in=lifecycle.ENDED)
        | Q(pk__in=Job.objects.filter(state__in=Job.ACTIVE_STATES).values("run"))
        | Q(pk__in=all_unrecovered_jobs().values("run"))
        | Q(pk__in=StateLock.objects.values("job__run"))
        | Q(Exists(runs_owed().filter(pk=OuterRef("pk"))))
    )


def runs_with_old_logs(stack: Stack) -> QuerySet[Run]:
    lines = LogChunk.objects.filter(run=OuterRef("pk")).exclude(text=PRUNED_LOG)
    return _closed_runs(stack, settings.KEEP_LOGS_DAYS).filter(Exists(lines))


def plans_with_old_bundles(stack: Stack) -> QuerySet[SealedPlan]:
    runs = _closed_runs(stack, settings.KEEP_BUNDLES_DAYS)
    return SealedPlan.objects.filter(run__in=runs).exclude(bundle_name="")


def old_code_diffs(stack: Stack) -> QuerySet[StoredCode]:
    """They are excerpts of the code in the bundle, and last as long as an applied one does."""
    return StoredCode.objects.filter(run__in=_closed_runs(stack, settings.KEEP_BUNDLES_DAYS))


def old_versions(stack: Stack) -> QuerySet[StateVersion]:
    """Age counts from a version's replacement, so any moment of the kept days can be restored."""
    versions = versions_of(stack)
    if not settings.KEEP_STATE_DAYS or _is_under_repair(stack):
        return versions.none()
    ids = versions.values_list("pk", flat=True)
    last_of_newest = ids[settings.KEEP_STATE_VERSIONS - 1 :].first()
    current_then = ids.filter(created_at__lte=_ago(settings.KEEP_STATE_DAYS)).first()
    if last_of_newest is None or current_then is None:
        return versions.none()
    runs = open_runs().filter(stack=stack)
    return (
        versions.filter(pk__lt=min(last_of_newest, current_then), pruned_at=None)
        .exclude(run__in=runs)
        .exclude(pk__in=_versions_in_use(stack, runs))
    )


def old_rescued_states(stack: Stack) -> QuerySet[RescuedState]:
    if not settings.KEEP_STATE_DAYS or _is_under_repair(stack):
        return RescuedState.objects.none()
    return RescuedState.objects.filter(
        job__run__in=_closed_runs(stack, settings.KEEP_STATE_DAYS),
        job__recovered_at__lte=_ago(settings.KEEP_STATE_DAYS),
        pruned_at=None,
    )


def old_operation_states(stack: Stack) -> QuerySet[OperationState]:
    runs = _closed_runs(stack, settings.KEEP_STATE_DAYS)
    return OperationState.objects.filter(operation__run__in=runs)


def _closed_runs(stack: Stack, days: int) -> QuerySet[Run]:
    if not days:
        return Run.objects.none()
    return stack.runs.filter(ended_at__lte=_ago(days)).exclude(
        pk__in=open_runs().filter(stack=stack)
    )


def _is_under_repair(stack: Stack) -> bool:
    """Nobody knows yet which state the way back will need."""
    return bool(repair_needed(stack) or open_repair_run(stack))


def _versions_in_use(stack: Stack, runs: QuerySet[Run]) -> set[int]:
    operations = StateOperation.objects.filter(run__in=runs)
    named = {pk for row in operations.values_list("version", "backup", "written") for pk in row}
    named.update(Drill.objects.filter(run__in=runs).values_list("version", flat=True))
    # Snapshots of another backend can push what the portal serves out of the newest.
    if held := held_version(stack):
        named.add(held.pk)
    return named - {None}


def _ago(days: int) -> datetime:
    # Far enough for any portal, and short of the year 1, where dates end.
    return timezone.now() - timedelta(days=min(days, 365_000))
