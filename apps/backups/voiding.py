"""Calling off whatever was under way when a database was copied.

The portal went on after that moment. What the copy shows as waiting may have run since, and what
it shows as unsent may have been sent.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from apps.approvals.models import ApplyOrder
from apps.audit.models import Event, Follower
from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.githosts.models import PlanCommand, Report
from apps.notifications.models import Delivery
from apps.rollouts.models import Batch
from apps.runs.lifecycle import ENDED, UNDECIDED, Status
from apps.runs.models import Job, Run
from apps.runs.transitions import run_transition
from apps.states.models import JobToken, StateLock

_SENDING_FOLLOWERS = ("notifications", "git-reports")

_CUT_SHORT = "The portal was restored from a backup made before this run ended. Start it again."
_MAY_HAVE_RUN = (
    "The portal was restored from a backup, and this run may have been applied after that was "
    "made. Check at your provider, then plan again."
)
_WAS_APPLYING = (
    "The portal was restored from a backup made during this apply, so the state may lack what it "
    "did. Check its resources at your provider, then confirm the state on the stack's page."
)
_WAS_VERIFYING = "The portal was restored from a backup made before this apply was verified."

_ENDINGS: dict[str, tuple[Status, str]] = {
    Status.QUEUED: (Status.CANCELED, _CUT_SHORT),
    Status.PLANNING: (Status.INTERRUPTED, _CUT_SHORT),
    Status.RUNNING: (Status.INTERRUPTED, _CUT_SHORT),
    **dict.fromkeys(UNDECIDED, (Status.STALE, _MAY_HAVE_RUN)),
    # Its job has no exit code, which is what blocks the stack's applies.
    Status.APPLYING: (Status.INTERRUPTED, _WAS_APPLYING),
    Status.VERIFYING: (Status.APPLIED, _WAS_VERIFYING),
}


@dataclass(frozen=True)
class Voided:
    run: Run
    was: Status


@transaction.atomic
def work_void(*, actor: Actor, source: str, details: Mapping[str, object]) -> list[Voided]:
    """No portal process may be running."""
    _jobs_end()
    unended = Run.objects.exclude(status__in=ENDED).select_related("stack").order_by("pk")
    voided = [Voided(run, Status(run.status)) for run in unended]
    restored = {**details, "runs_ended": len(voided)}
    event_record(actor=actor, action="backup.restored", subject=source, details=restored)
    for each in voided:
        to, note = _ENDINGS[each.was]
        run_transition(actor=actor, run=each.run, to=to, note=note, is_error=to != Status.APPLIED)
    # Here, or the scheduler would tell people of each that its plan went stale.
    ApplyOrder.objects.filter(state=ApplyOrder.State.PENDING).update(state=ApplyOrder.State.DROPPED)
    Batch.objects.filter(state=Batch.State.APPLYING).update(
        state=Batch.State.STOPPED, note="The portal was restored from a backup."
    )
    JobToken.objects.all().delete()
    StateLock.objects.all().delete()
    Session.objects.all().delete()
    _messages_drop()
    return voided


def _jobs_end() -> None:
    """Not through `job_end`, which would send each stack's next job to the workers."""
    now, running = timezone.now(), Job.objects.filter(state=Job.State.RUNNING)
    Job.objects.filter(state=Job.State.QUEUED).update(state=Job.State.CANCELED, ended_at=now)
    running.filter(run__status=Status.VERIFYING).update(state=Job.State.SUCCEEDED, ended_at=now)
    running.update(state=Job.State.INTERRUPTED, ended_at=now)


def _messages_drop() -> None:
    Delivery.objects.filter(status=Delivery.Status.PENDING).update(
        status=Delivery.Status.FAILED,
        error="The portal was restored from a backup. This may have been sent after it was made.",
        due_at=None,
        claimed_until=None,
    )
    Report.objects.update(due_at=None)
    PlanCommand.objects.update(is_done=True, stack_names=[], reply="")
    head = Event.objects.latest("sequence").sequence
    for name in _SENDING_FOLLOWERS:
        Follower.objects.update_or_create(name=name, defaults={"sequence": head})
