from collections.abc import Callable
from datetime import datetime
from typing import Literal

from django.conf import settings
from ninja import Field, Schema, Status

from apps.accounts.models import Role
from apps.console.operations.lock import lock_status
from apps.console.runs.api.schemas import RunOut
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import RAW_BODY, Body, Router
from apps.core.errors import Conflict, Invalid, TooLarge
from apps.repairs import operations
from apps.repairs.models import StateOperation
from apps.repairs.services import repair_needed
from apps.runs.models import Run
from apps.runs.selectors import run_get

router = Router()


# Each operation's service, and the fields that it takes beside the reason.
_SERVICES: dict[str, tuple[Callable[..., Run], set[str]]] = {
    "import": (operations.import_request, {"address", "import_id"}),
    "mv": (operations.move_request, {"source", "destination"}),
    "rm": (operations.remove_request, {"addresses"}),
    "untaint": (operations.untaint_request, {"addresses"}),
    "replace_provider": (operations.replace_provider_request, {"source", "destination"}),
    "restore": (operations.restore_request, {"version_id"}),
    "push_rescued": (operations.push_rescued_request, {"emergency"}),
    "adopt_remote": (operations.adopt_remote_request, set()),
    "force_unlock": (operations.force_unlock_request, {"lock_id", "emergency"}),
}


class OperationIn(Body):
    operation: Literal[
        "import",
        "mv",
        "rm",
        "untaint",
        "replace_provider",
        "restore",
        "push_rescued",
        "adopt_remote",
        "force_unlock",
    ]
    reason: str
    address: str = Field("", description="For `import`")
    import_id: str = Field("", description="For `import`")
    source: str = Field("", description="For `mv` and `replace_provider`")
    destination: str = Field("", description="For `mv` and `replace_provider`")
    addresses: list[str] = Field([], description="For `rm` and `untaint`")
    version_id: int | None = Field(None, description="For `restore`: the ID, not the serial")
    lock_id: str = Field("", description="For `force_unlock`")
    emergency: bool = Field(False, description="For `push_rescued` and `force_unlock`")


class AffectedOut(Schema):
    address: str
    change: Literal["added", "removed", "moved", "changed"]
    detail: str


class OperationOut(Schema):
    run: int = Field(alias="run_id")
    operation: StateOperation.Kind = Field(alias="kind")
    explanation: str = Field(description="What approvers are asked to agree to")
    source: str
    destination: str = Field(description="Also the address of an import")
    addresses: list[str]
    import_id: str = Field(alias="shown_import_id", description="Scrubbed, once it is rehearsed")
    version_id: int | None
    lock_id: str
    affected: list[AffectedOut]
    suggestion: str = Field(description="A block that would do the same in code")
    plan_error: str = Field(description="Why `/changes` has no plan of what would follow")
    lineage: str
    serial_before: int | None
    serial_after: int | None
    backup_version_id: int | None = Field(alias="backup_id", description="Restore it to go back")
    written_version_id: int | None = Field(alias="written_id")


class HolderOut(Schema):
    lock_id: str
    run: int = Field(alias="job.run_id")
    requester: str = Field(alias="job.run.requester_name")
    since: datetime = Field(alias="created_at")
    abandoned: bool = Field(alias="holder_is_dead", description="Its job is no longer alive")


class SightingOut(Schema):
    run: int = Field(alias="run.pk")
    at: datetime
    held: bool
    summary: str
    lock_id: str


class LockOut(Schema):
    in_portal: bool
    lock: HolderOut | None = Field(description="The lock on portal-held state, if it is held")
    last_seen: SightingOut | None = Field(alias="sighting", description="Of an own backend's lock")
    needs_repair: bool = Field(description="If so, applies wait for `POST /stacks/SLUG/repairs`")


@router.post("/stacks/{slug}/operations", response={201: RunOut})
def start_operation(request: ApiRequest, slug: str, body: OperationIn) -> Status[Run]:
    """It is rehearsed on a private copy. Approve and apply it like any run."""
    stack = request.auth.stack(slug, Role.OPERATOR)
    service, fields = _SERVICES[body.operation]
    if others := body.model_dump(exclude={"operation", "reason", *fields}, exclude_defaults=True):
        raise Invalid(f"`{body.operation}` does not take this. Leave it out.", field=min(others))
    if body.operation == "restore" and body.version_id is None:
        raise Invalid("Give the ID of the version to restore.", field="version_id")
    arguments = body.model_dump(include={"reason", *fields})
    return Status(201, service(actor=request.auth.actor, stack=stack, **arguments))


@router.post("/stacks/{slug}/operations/adopt-file", response={201: RunOut}, openapi_extra=RAW_BODY)
def adopt_state_file(request: ApiRequest, slug: str, reason: str = "") -> Status[Run]:
    """The body is the state file itself. Only an empty, portal-held stack can adopt one."""
    stack = request.auth.stack(slug, Role.OPERATOR)
    if int(request.META.get("CONTENT_LENGTH") or 0) > settings.MAX_STATE_BYTES:
        raise TooLarge(operations.state_too_large())
    # Not `request.body`, whose limit is meant for forms.
    content = request.read()
    actor = request.auth.actor
    run = operations.adopt_file_request(actor=actor, stack=stack, content=content, reason=reason)
    return Status(201, run)


@router.get("/runs/{run_id}/operation", response=OperationOut)
def get_operation(request: ApiRequest, run_id: int) -> StateOperation:
    """What it writes. The plan that would follow is at `/runs/{run_id}/changes`."""
    if operation := operations.operation_of(run_get(request.auth, run_id)):
        return operation
    raise Conflict(f"Run {run_id} is not a state operation.", code="no_operation")


@router.get("/stacks/{slug}/lock", response=LockOut)
def get_lock(request: ApiRequest, slug: str) -> dict[str, object]:
    stack = request.auth.stack(slug)
    return {**vars(lock_status(stack)), "needs_repair": repair_needed(stack) is not None}
