"""The database's side of carrying out an approved state operation or repair."""

import hashlib
import uuid

from django.db import transaction
from django.utils import timezone

from apps.approvals import gate
from apps.approvals.starting import Refused, apply_start, worker_check
from apps.core import keys
from apps.core.actor import WORKER
from apps.core.errors import Conflict, PortalError
from apps.repairs.models import OperationState, StateOperation
from apps.repairs.preconditions import require_possible
from apps.repairs.services import repair_needed
from apps.runs.jobs import apply_exit_record, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_record
from apps.states.locks import lock_of
from apps.states.models import StateLock, StateVersion
from apps.states.recovery import unrecovered_jobs
from apps.states.versions import held_version, version_append, version_prepare
from iacportal.tf.errors import TfError
from iacportal.tf.formats.state import state_header, with_header
from iacportal.tf.states import surgery

Kind = StateOperation.Kind


def result_fingerprint(operation: StateOperation, content: bytes) -> str:
    """Keyed, because the manifest is shown and an import ID may be a password."""
    return keys.fingerprint([operation.subject, hashlib.sha256(content).hexdigest()])


def contents_fingerprint(state: bytes) -> str:
    """A forced push can change a state and keep its serial."""
    return keys.fingerprint(hashlib.sha256(surgery.canonical(state)).hexdigest())


def stored_state(operation: StateOperation, purpose: OperationState.Purpose) -> bytes:
    stored = operation.states.filter(purpose=purpose).first()
    return stored.read() if stored else b""


def jobs_recovered_by(operation: StateOperation) -> list[int]:
    """The apply whose state was rescued, and any earlier push of that state that was cut short."""
    if operation.job is None:
        return []
    pushes = unrecovered_jobs(operation.job.stack).filter(run__state_operation__job=operation.job)
    return [operation.job.pk, *pushes.values_list("pk", flat=True)]


@transaction.atomic
def operation_start(job: Job, operation: StateOperation) -> bool:
    """The gate's last checks, which use the approval up. False if it was called off."""
    job = job_lock(job)
    try:
        if operation.is_repair:
            _require_still_needed(operation, job.run)
        else:
            in_portal = job.run.sealed_plan.manifest.backend.in_portal
            require_possible(operation, job.stack, in_portal=in_portal)
    except PortalError as error:
        rule = gate.LOCK if operation.kind == Kind.FORCE_UNLOCK else gate.STATE
        fallback = Status.APPROVED if error.code == "holder_alive" else None
        raise Refused(rule, error.detail, fallback=fallback) from None
    return apply_start(job)


def operation_perform(job: Job, operation: StateOperation, content: bytes = b"") -> bool:
    """On what the portal holds, so the gate and the change are one transaction on the locked stack.

    `content` is the state that was rehearsed, if any. False if it was called off.
    """
    version = version_prepare(run=job.run, content=content) if operation.writes_state else None
    with transaction.atomic():
        job = job_lock(job)
        if version and (lock := lock_of(job.stack)) and not lock.holder_is_dead:
            raise Refused(gate.READY, f"Run {lock.job.run_id} holds the state lock. Try again.")
        if not operation_start(job, operation):
            return False
        if version:
            _write(job, operation, version)
        elif operation.kind == StateOperation.Repair.RESTORE_RESCUED:
            _restore_rescued(job, operation)
        elif operation.kind == Kind.FORCE_UNLOCK:
            worker_check(job.run, gate.LOCK, "")
            StateLock.objects.filter(stack=job.stack, lock_id=operation.lock_id).delete()
        operation_done(job, operation, version)
    return True


@transaction.atomic
def operation_done(job: Job, operation: StateOperation, written: StateVersion | None) -> None:
    job = job_lock(job)
    if written:
        operation.written, operation.serial_after = written, written.serial
        operation.lineage = written.lineage
        operation.save(update_fields=["backup", "written", "serial_after", "lineage"])
    details: dict[str, object]
    if operation.is_repair and operation.job:
        recovers = [operation.job.pk]
        details = {"after_run": operation.job.run_id, "lock_id": operation.lock_id}
    else:
        sealed = job.run.sealed_plan.manifest.operation
        assert sealed is not None
        recovers = sealed.recovers
        named = ("lineage", "serial_before", "serial_after", "backup_id", "lock_id")
        details = {name: getattr(operation, name) for name in named}
    StateLock.objects.filter(job__in=recovers).delete()
    Job.objects.filter(pk__in=recovers).update(recovered_at=timezone.now())
    action = f"{job.run.kind}.{operation.kind}"
    run_record(actor=WORKER, action=action, run=job.run, details=details)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)


def _require_still_needed(repair: StateOperation, run: Run) -> None:
    if needed := repair_needed(run.stack):
        needed.run_id = run.pk
    if needed is None or not needed.digest == repair.digest == run.digest:
        raise Conflict(
            "The lock or the state has changed since this repair was asked for. "
            "See the stack's page for what it needs now."
        )


def _write(job: Job, operation: StateOperation, version: StateVersion) -> None:
    if backup := held_version(job.stack):
        operation.backup = backup
    try:
        version_append(actor=WORKER, run=job.run, version=version)
    except PortalError as error:
        raise Refused(gate.STATE, f"{error.detail} Ask for it again.") from None
    if operation.kind in operation.ADOPTIONS:
        _keep_state_in_portal(job.stack)


def _restore_rescued(job: Job, repair: StateOperation) -> None:
    assert repair.job is not None
    content = repair.job.rescued_state.read()
    try:
        header = state_header(content)
        # A first apply's rescued state has no lineage yet.
        lineage = header.lineage or repair.lineage or str(uuid.uuid4())
        serial = max(header.serial, repair.serial_before or 0) + 1
        content = with_header(content, serial=serial, lineage=lineage)
        version = version_prepare(run=job.run, content=content)
        version_append(actor=WORKER, run=job.run, version=version)
    except (TfError, PortalError) as error:
        problem = (
            f"The rescued state cannot be restored: {error} "
            "The stack's page now offers to set it aside."
        )
        raise Refused(gate.STATE, problem, fallback=Status.FAILED) from None


def _keep_state_in_portal(stack: Stack) -> None:
    """With the write, so that no plan can find the portal's backend in use but still empty."""
    if stack.state_mode != Stack.StateMode.PORTAL:
        details = {"state_mode": {"before": stack.state_mode, "after": Stack.StateMode.PORTAL}}
        stack.state_mode = Stack.StateMode.PORTAL
        stack.save(update_fields=["state_mode"])
        stack_record(actor=WORKER, action="stack.changed", stack=stack, details=details)
