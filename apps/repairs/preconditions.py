"""What must hold when a state operation is asked for, and again when it is rehearsed and done."""

from django.db.models import Q

from apps.core.errors import Conflict, Invalid
from apps.repairs.models import StateOperation
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.states.locks import lock_of
from apps.states.models import StateVersion
from apps.states.recovery import unrecovered_jobs
from apps.states.versions import held_version, versions_of
from iacportal.tf.formats.state import parse_state

Kind = StateOperation.Kind


def last_state_address(stack: Stack) -> str:
    """Where the stack's state was when a run of its branch last found it; empty if none has."""
    runs = stack.runs.exclude(kind=Run.Kind.PREVIEW).exclude(state_address="")
    return runs.values_list("state_address", flat=True).first() or ""


def has_own_backend(stack: Stack) -> bool:
    """As far as is known without a worker."""
    if stack.state_mode == Stack.StateMode.PORTAL:
        return False
    address = last_state_address(stack)
    return bool(address) and not address.startswith("portal://")


def holds_no_state(stack: Stack) -> bool:
    version = held_version(stack)
    return version is None or parse_state(version.read()).is_empty


def rescued_job(stack: Stack) -> Job | None:
    """The apply whose rescued state is waiting to be pushed."""
    return unrecovered_jobs(stack).filter(rescued_state__isnull=False).first()


def version_after(job: Job) -> StateVersion | None:
    """A rescue can arrive after people have released the job's lock and applied other plans."""
    since = versions_of(job.stack).filter(is_snapshot=False, created_at__gte=job.apply_started_at)
    return since.exclude(run=job.run_id).first()


def require_possible(operation: StateOperation, stack: Stack, *, in_portal: bool) -> None:
    if operation.kind in operation.ADOPTIONS:
        _require_adoptable(operation, stack, in_portal=in_portal)
    elif operation.kind == Kind.FORCE_UNLOCK and in_portal:
        _require_abandoned_lock(operation, stack)
    elif operation.kind == Kind.FORCE_UNLOCK:
        _require_no_running_job(operation, stack)
    elif operation.kind == Kind.PUSH_RESCUED and operation.job:
        _require_pushable(operation.job, stack)


def _require_adoptable(operation: StateOperation, stack: Stack, *, in_portal: bool) -> None:
    if not holds_no_state(stack):
        raise Conflict(
            f"The portal already holds a state for {stack}, and only an empty stack can adopt "
            "one. Add a new stack for it.",
            code="not_empty",
        )
    if operation.kind == Kind.ADOPT_FILE and not in_portal:
        raise Conflict(
            f"{stack} keeps its state in its own backend, so a file cannot be adopted. Adopt "
            "that backend's state, or set the stack to keep its state in the portal.",
            code="own_backend",
        )


def _require_abandoned_lock(operation: StateOperation, stack: Stack) -> None:
    if (lock := lock_of(stack)) is None:
        raise Conflict(f"The state of {stack} is not locked.", code="not_locked")
    if lock.lock_id != operation.lock_id:
        raise Invalid(
            "That is not the ID of the lock that is held. Copy it from the stack's State tab.",
            field="lock_id",
        )
    if not lock.holder_is_dead:
        raise Conflict(
            f"Run {lock.job.run_id} holds this lock and is still running. Wait, or cancel it.",
            code="holder_alive",
        )


def _require_no_running_job(operation: StateOperation, stack: Stack) -> None:
    """An own backend does not say which job holds its lock, so any that uses it might."""
    address = last_state_address(stack)
    shares_state = Q(stack=stack) | Q(run__state_address=address) if address else Q(stack=stack)
    running = Job.objects.filter(shares_state, state=Job.State.RUNNING)
    if job := running.exclude(run=operation.run_id).first():
        raise Conflict(
            f"Run {job.run_id} is working on this state, and may hold the lock. Let it end first.",
            code="holder_alive",
        )


def _require_pushable(job: Job, stack: Stack) -> None:
    if not unrecovered_jobs(stack).filter(pk=job.pk).exists():
        raise Conflict(f"The state of run {job.run_id} has been recovered already.")
    if later := version_after(job):
        raise Conflict(
            f"The state rescued from run {job.run_id} would undo serial {later.serial}, which was "
            "saved later. Set it aside from the stack's page."
        )
