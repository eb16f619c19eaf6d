"""Asking for an operation on state. Each is a run, and nothing is written until it is approved."""

from collections.abc import Callable, Sequence

from django.conf import settings
from django.db import transaction

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid
from apps.repairs.models import OperationState, StateOperation
from apps.repairs.preconditions import has_own_backend, require_possible, rescued_job
from apps.runs.jobs import job_enqueue
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import run_open
from apps.runs.transitions import run_record, run_transition
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stack_lock_as
from apps.states.history import version_get
from apps.states.versions import held_version
from iacportal.tf.errors import TfError
from iacportal.tf.formats.documents import as_utf8
from iacportal.tf.formats.state import parse_state
from iacportal.tf.states import surgery

Kind = StateOperation.Kind

MAX_ADDRESSES = 100
MAX_IMPORT_ID_LENGTH = 4000
MAX_LOCK_ID_LENGTH = 200


def operation_of(run: Run) -> StateOperation | None:
    return run.state_operation if run.traits.is_rehearsed else None


def import_request(*, actor: Actor, stack: Stack, address: str, import_id: str, reason: str) -> Run:
    _require_operator(actor, stack)
    operation = StateOperation(
        kind=Kind.IMPORT,
        destination=_clean(surgery.clean_instance_address, address, "address"),
        import_id=_identifier(import_id, "import_id", "object's ID", MAX_IMPORT_ID_LENGTH),
    )
    return operation_request(actor, stack, operation, reason)


def move_request(*, actor: Actor, stack: Stack, source: str, destination: str, reason: str) -> Run:
    _require_operator(actor, stack)
    operation = _from_to(Kind.MOVE, surgery.clean_address, source, destination)
    return operation_request(actor, stack, operation, reason)


def remove_request(*, actor: Actor, stack: Stack, addresses: Sequence[str], reason: str) -> Run:
    _require_operator(actor, stack)
    operation = _on_each(Kind.REMOVE, surgery.clean_address, addresses)
    return operation_request(actor, stack, operation, reason)


def untaint_request(*, actor: Actor, stack: Stack, addresses: Sequence[str], reason: str) -> Run:
    _require_operator(actor, stack)
    operation = _on_each(Kind.UNTAINT, surgery.clean_instance_address, addresses)
    return operation_request(actor, stack, operation, reason)


def replace_provider_request(
    *, actor: Actor, stack: Stack, source: str, destination: str, reason: str
) -> Run:
    _require_operator(actor, stack)
    operation = _from_to(Kind.REPLACE_PROVIDER, surgery.clean_provider, source, destination)
    return operation_request(actor, stack, operation, reason)


def restore_request(*, actor: Actor, stack: Stack, version_id: int, reason: str) -> Run:
    _require_operator(actor, stack)
    version = version_get(stack, version_id)
    if not has_own_backend(stack) and (held := held_version(stack)):
        if version == held:
            raise Conflict(f"Serial {held.serial} is the current state. Choose an earlier one.")
        if version.lineage != held.lineage:
            raise Conflict("That version has another lineage than the state.", code="lineage")
    return operation_request(
        actor, stack, StateOperation(kind=Kind.RESTORE, version=version), reason
    )


def push_rescued_request(
    *, actor: Actor, stack: Stack, reason: str, emergency: bool = False
) -> Run:
    _require_operator(actor, stack)
    if (job := rescued_job(stack)) is None:
        raise Conflict(f"{stack} has no rescued state that is waiting to be pushed.")
    operation = StateOperation(kind=Kind.PUSH_RESCUED, job=job)
    return operation_request(actor, stack, operation, reason, emergency=emergency)


def adopt_file_request(*, actor: Actor, stack: Stack, content: bytes, reason: str) -> Run:
    _require_operator(actor, stack)
    upload = OperationState(stack=stack, purpose=OperationState.Purpose.UPLOADED)
    upload.seal(_adoptable(content))
    with transaction.atomic():
        upload.operation = StateOperation(kind=Kind.ADOPT_FILE)
        run = operation_request(actor, stack, upload.operation, reason)
        upload.save()
    return run


def adopt_remote_request(*, actor: Actor, stack: Stack, reason: str) -> Run:
    return operation_request(actor, stack, StateOperation(kind=Kind.ADOPT_REMOTE), reason)


def force_unlock_request(
    *, actor: Actor, stack: Stack, lock_id: str, reason: str, emergency: bool = False
) -> Run:
    _require_operator(actor, stack)
    lock_id = _identifier(lock_id, "lock_id", "lock's ID", MAX_LOCK_ID_LENGTH)
    operation = StateOperation(kind=Kind.FORCE_UNLOCK, lock_id=lock_id)
    return operation_request(actor, stack, operation, reason, emergency=emergency)


@transaction.atomic
def operation_request(
    actor: Actor, stack: Stack, operation: StateOperation, reason: str, *, emergency: bool = False
) -> Run:
    stack = stack_lock_as(actor=actor, role=Role.OPERATOR, stack=stack)
    if not reason.strip():
        raise Invalid("Say why this is needed, for the approvers.", field="reason")
    kind = Run.Kind.REPAIR if operation.is_repair else Run.Kind.STATE
    run = Run(stack=stack, kind=kind, reason=reason.strip(), is_emergency=emergency)
    run_open(actor=actor, run=run)
    operation.run = run
    require_possible(operation, stack, in_portal=not has_own_backend(stack))
    operation.save()
    if operation.is_repair and operation.job:
        run.digest, run.state_address = operation.digest, operation.job.run.state_address
        run.save(update_fields=["digest", "state_address"])
        run_transition(actor=actor, run=run, to=Status.NEEDS_APPROVAL)
        return run
    # Never the import ID, which may be a password.
    named = ("kind", "source", "destination", "addresses", "version_id", "lock_id")
    details = {name: value for name in named if (value := getattr(operation, name))}
    run_record(actor=actor, action="state.operation_requested", run=run, details=details)
    job_enqueue(run, Job.Phase.PLAN)
    return run


def state_too_large() -> str:
    return (
        f"The file is larger than the limit of {settings.MAX_STATE_BYTES >> 20} MB. "
        "Split the state, or have a portal administrator raise IACPORTAL_MAX_STATE_MB."
    )


def _require_operator(actor: Actor, stack: Stack) -> None:
    Access(actor).require(Role.OPERATOR, stack)


def _on_each(kind: Kind, cleaner: Callable[[str], str], addresses: Sequence[str]) -> StateOperation:
    given = list(dict.fromkeys(filter(None, map(str.strip, addresses))))
    if not 0 < len(given) <= MAX_ADDRESSES:
        raise Invalid(f"Name between 1 and {MAX_ADDRESSES} addresses.", field="addresses")
    return StateOperation(kind=kind, addresses=[_clean(cleaner, a, "addresses") for a in given])


def _from_to(
    kind: Kind, cleaner: Callable[[str], str], source: str, destination: str
) -> StateOperation:
    source = _clean(cleaner, source, "source")
    destination = _clean(cleaner, destination, "destination")
    if source == destination:
        raise Invalid("The two are the same, so nothing would change.", field="destination")
    return StateOperation(kind=kind, source=source, destination=destination)


def _clean(cleaner: Callable[[str], str], text: str, field: str) -> str:
    try:
        return cleaner(text)
    except TfError as error:
        raise Invalid(str(error), field=field) from None


def _identifier(text: str, field: str, what: str, limit: int) -> str:
    text = text.strip()
    if not (0 < len(text) <= limit and text.isprintable()):
        raise Invalid(f"Give the {what}: one line of at most {limit:,} characters.", field=field)
    return text


def _adoptable(content: bytes) -> bytes:
    if len(content) > settings.MAX_STATE_BYTES:
        raise Invalid(state_too_large(), field="file")
    try:
        state = parse_state(content)
    except TfError as error:
        raise Invalid(str(error), field="file") from None
    if state.is_empty:
        raise Invalid("This state has no resources and no outputs to adopt.", field="file")
    return as_utf8(content)
