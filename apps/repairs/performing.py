"""The database's side of carrying out an approved state operation."""

import hashlib

from django.db import transaction
from django.utils import timezone

from apps.approvals import gate
from apps.approvals.starting import Refused, apply_start, worker_check
from apps.core import keys
from apps.core.actor import WORKER
from apps.core.errors import PortalError
from apps.repairs.models import OperationState, StateOperation
from apps.repairs.preconditions import require_possible
from apps.runs.jobs import apply_exit_record, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job
from apps.runs.transitions import run_record
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_record
from apps.states.locks import lock_of
from apps.states.models import StateLock, StateVersion
from apps.states.recovery import unrecovered_jobs
from apps.states.versions import held_version, version_append, version_prepare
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
        require_possible(operation, job.stack, in_portal=_in_portal(job))
    except PortalError as error:
        rule = gate.STATE if operation.writes_state else gate.LOCK
        fallback = Status.APPROVED if error.code == "holder_alive" else None
        raise Refused(rule, error.detail, fallback=fallback) from None
    return apply_start(job)


def held_state_write(job: Job, operation: StateOperation, content: bytes) -> bool:
    """Compare and swap: the gate and the write are one transaction on the locked stack."""
    version = version_prepare(run=job.run, content=content)
    with transaction.atomic():
        job = job_lock(job)
        if (lock := lock_of(job.stack)) and not lock.holder_is_dead:
            raise Refused(gate.READY, f"Run {lock.job.run_id} holds the state lock. Try again.")
        if not operation_start(job, operation):
            return False
        if backup := held_version(job.stack):
            operation.backup = backup
        try:
            version_append(actor=WORKER, run=job.run, version=version)
        except PortalError as error:
            raise Refused(gate.STATE, f"{error.detail} Ask for it again.") from None
        if operation.kind in operation.ADOPTIONS:
            _keep_state_in_portal(job.stack)
        operation_done(job, operation, version)
    return True


@transaction.atomic
def held_lock_release(job: Job, operation: StateOperation) -> bool:
    if not operation_start(job, operation):
        return False
    worker_check(job.run, gate.LOCK, "")
    StateLock.objects.filter(stack=job.stack, lock_id=operation.lock_id).delete()
    operation_done(job, operation, None)
    return True


@transaction.atomic
def operation_done(job: Job, operation: StateOperation, written: StateVersion | None) -> None:
    job = job_lock(job)
    if written:
        operation.written, operation.serial_after = written, written.serial
        operation.lineage = written.lineage
        operation.save(update_fields=["backup", "written", "serial_after", "lineage"])
    sealed = job.run.sealed_plan.manifest.operation
    assert sealed is not None
    StateLock.objects.filter(job__in=sealed.recovers).delete()
    Job.objects.filter(pk__in=sealed.recovers).update(recovered_at=timezone.now())
    named = ("lineage", "serial_before", "serial_after", "backup_id", "lock_id")
    details = {name: getattr(operation, name) for name in named}
    run_record(actor=WORKER, action=f"state.{operation.kind}", run=job.run, details=details)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)


def _in_portal(job: Job) -> bool:
    return job.run.sealed_plan.manifest.backend.in_portal


def _keep_state_in_portal(stack: Stack) -> None:
    """With the write, so that no plan can find the portal's backend in use but still empty."""
    if stack.state_mode != Stack.StateMode.PORTAL:
        details = {"state_mode": {"before": stack.state_mode, "after": Stack.StateMode.PORTAL}}
        stack.state_mode = Stack.StateMode.PORTAL
        stack.save(update_fields=["state_mode"])
        stack_record(actor=WORKER, action="stack.changed", stack=stack, details=details)
