"""Locking a run, moving it to another state, and recording why."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.core.errors import Conflict, NotFound, PortalError
from apps.runs import lifecycle
from apps.runs.lifecycle import Status
from apps.runs.models import Run, UploadedCode
from apps.stacks.services.stacks import stack_lock

_EXPLAINED = {Status.FAILED, Status.STALE, Status.INTERRUPTED, Status.BLOCKED}


def run_lock(run: Run) -> Run:
    """The run as it is now. Nobody else can change it until this transaction ends."""
    stack = stack_lock(run.stack_id)
    run = Run.objects.get(pk=run.pk)
    run.stack = stack
    return run


def require_can_become(run: Run, status: Status, verb: str) -> None:
    if not run.can_become(status):
        raise Conflict(
            f"Run {run.pk} cannot be {verb}: its status is “{Status(run.status).label}”. "
            f"{run.error}".strip(),
            code="wrong_status",
        )


def run_transition(
    *,
    actor: Actor,
    run: Run,
    to: Status,
    note: str = "",
    is_error: bool = False,
    details: Mapping[str, object] | None = None,
) -> None:
    """The caller holds the run's lock. At an unhappy end, the note always becomes its error."""
    require_can_become(run, to, f"moved to {to.value}")
    previous, now = run.status, timezone.now()
    run.status = to
    run.error = note if is_error or to in _EXPLAINED else ""
    run.ended_at = now if to in lifecycle.ENDED else None
    if to in (Status.NEEDS_APPROVAL, Status.NO_CHANGES):
        run.ready_at = run.ready_at or now
    run.save(update_fields=["status", "error", "ready_at", "ended_at"])
    if run.ended_at and run.is_uploaded:
        UploadedCode.objects.filter(run=run).delete()
    run.transitions.create(status=to, actor_name=actor.name, note=note)
    details = {"from": previous, "digest": run.digest, **(details or {})}
    run_record(actor=actor, action=f"run.{to.value}", run=run, details=details)


def run_record(*, actor: Actor, action: str, run: Run, details: Mapping[str, object]) -> None:
    event_record(
        actor=actor,
        action=action,
        subject=str(run),
        stack=run.stack.slug,
        run_id=run.pk,
        details=details,
    )


@contextmanager
def deciding(*, actor: Actor, run: Run, action: str) -> Iterator[Run]:
    """A transaction on the locked run. A refusal is committed to the audit log, then raised."""
    try:
        with transaction.atomic():
            yield run_lock(run)
    except NotFound:
        raise
    except PortalError as refusal:
        details = {"code": refusal.code, "detail": refusal.detail}
        run_record(actor=actor, action=f"{action}.refused", run=run, details=details)
        raise
