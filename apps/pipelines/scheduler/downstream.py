"""When a stack's shared outputs change, its readers' plans go stale and are made again."""

from collections.abc import Callable

from django.db.models import Q

from apps.approvals.services import run_refresh
from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.core.actor import PORTAL
from apps.rollouts.planning import replan_follow
from apps.rollouts.progress import REPLANNER
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Run
from apps.runs.services import plan_request
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.stacks.services.dependencies import reason_after
from apps.stacks.services.stacks import stack_lock
from apps.states.versions import changes_shared_outputs

OUTPUTS_CHANGED = "dependency.outputs_changed"

_WRITES = ("state.written", "state.snapshot_taken")
_ENDS = ("run.applied", "run.failed", "run.canceled", "run.interrupted")
_GIVEN_UP = Q(status__in=(Status.REJECTED, Status.DISCARDED, Status.CANCELED))
_NEVER_READY = Q(status__in=(Status.FAILED, Status.INTERRUPTED, Status.BLOCKED), ready_at=None)


def downstreams_follow() -> None:
    events_follow(REPLANNER, (*_WRITES, *_ENDS), _handle)


def _handle(event: Event) -> None:
    readers = Stack.objects.filter(upstreams__slug=event.stack, archived_at=None)
    if not (reader_ids := sorted(readers.values_list("pk", flat=True))):
        return
    run = Run.objects.select_related("stack").get(pk=event.run_id or 0)
    is_write = event.action in _WRITES
    if (written_at := _change_in(event, run) if is_write else _last_change_by(run)) is None:
        return
    # All of them before the first audit event, whose lock must come last.
    stacks = [stack_lock(pk) for pk in reader_ids]
    if is_write:
        details = {"serial": event.details["serial"], "event": written_at}
        run_record(actor=PORTAL, action=OUTPUTS_CHANGED, run=run, details=details)
    # An apply writes its state many times. The new plans wait for its end.
    is_settled = run.status not in (Status.APPLYING, Status.VERIFYING)
    for stack in stacks:
        for waiting in stack.runs.filter(status__in=WAITING):
            run_refresh(waiting)
        if is_settled and _needs_plan(stack, run.stack, written_at):
            plan_request(actor=PORTAL, stack=stack, reason=reason_after(run.pk))
        if is_settled:
            replan_follow(stack=stack, cause=run)


def _change_in(write: Event, run: Run) -> int | None:
    """The write's place in the audit log, if it changed the shared outputs."""
    versions = run.state_versions.filter(serial=write.details["serial"], created_at__lte=write.time)
    version = versions.first()
    return write.sequence if version and changes_shared_outputs(version) else None


def _last_change_by(run: Run) -> int | None:
    change = Event.objects.filter(run_id=run.pk, action=OUTPUTS_CHANGED).last()
    return change.details["event"] if change else None


def _needs_plan(stack: Stack, upstream: Stack, written_at: int) -> bool:
    since = Event.objects.filter(stack=stack.slug, sequence__gt=written_at)
    declared = since.filter(action="dependency.added")
    if stack.archived_at or any(each.details["upstream"] == upstream.slug for each in declared):
        return False
    plans = stack.runs.filter(kind=Run.Kind.PLAN)
    begun = since.filter(action__in=("run.requested", "run.planning")).values("run_id")
    if plans.filter(Q(status=Status.QUEUED) | Q(pk__in=begun)).exists():
        return False
    # Somebody wants this stack gone. Only a person may ask for that again, or for the opposite.
    latest = plans.exclude(_GIVEN_UP | _NEVER_READY).first()
    return latest is None or latest.mode != Run.Mode.DESTROY


LOOPS: tuple[Callable[[], None], ...] = (downstreams_follow,)
