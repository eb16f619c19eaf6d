"""The state that an operation would leave, worked out on a private copy."""

import uuid

from django.db.models import Max

from apps.pipelines.errors import JobFailed
from apps.pipelines.steps.engine import StackEngine, revision_of
from apps.pipelines.steps.private_state import PrivateState
from apps.plans.manifest import StateRevision
from apps.plans.selectors import sealed_plan_of
from apps.repairs.models import OperationState, StateOperation
from apps.repairs.performing import stored_state
from apps.states.versions import versions_of
from iacportal.tf.engine.session import Result
from iacportal.tf.formats.state import parse_state, with_header
from iacportal.tf.masking.secrets import HIDDEN, state_secrets
from iacportal.tf.states import surgery
from iacportal.tools.lockfile import LOCK_FILE, parse_locks
from iacportal.tools.seeds import REGISTRY_HOSTS

Kind = StateOperation.Kind

_BUILT_IN = "terraform.io/builtin/terraform"


def edited_state(
    engine: StackEngine, copy: PrivateState, operation: StateOperation, found: bytes, before: bytes
) -> bytes:
    """`found` is in the backend that the job opened; `before` is what the write will replace."""
    # While the copy is empty, `init` has locked only what the code asks for.
    declared = list(parse_locks(engine.root.read(LOCK_FILE) or b""))
    start = _starting_state(operation, found)
    if start:
        engine.context.scrubber.add(state_secrets(parse_state(start)))
        start = _following(operation, start, before)
    copy.write(start)
    if operation.kind == Kind.IMPORT:
        copy.install_providers()
    if command := _command(engine, operation):
        result = engine.run(*command)
        if result.exit_code != 0:
            engine.context.scrubber.inject(filter(None, [operation.import_id]))
            raise JobFailed(f"The rehearsal failed. {complaint(engine, result, operation)}")
    after = copy.read()
    unchanged = surgery.contents_of(after) == surgery.contents_of(before)
    if not after or (unchanged and operation.kind != Kind.PUSH_RESCUED):
        raise JobFailed(_nothing_to_do(operation))
    if operation.kind in (Kind.REPLACE_PROVIDER, Kind.ADOPT_FILE):
        _require_known_providers(after, [*declared, *_providers_in(found)])
    if operation.kind == Kind.REPLACE_PROVIDER:
        copy.install_providers()
    return _following(operation, after, before)


def rescue_caution(operation: StateOperation, before: bytes) -> str:
    """An own backend does not say who wrote a version, so only serials can tell."""
    assert operation.job is not None
    plan, current = sealed_plan_of(operation.job.run), revision_in(before)
    if plan is None or plan.manifest.backend.address != operation.run.state_address:
        raise JobFailed(
            f"The state of run {operation.job.run_id} was meant for another backend than the "
            "stack has now. Put the backend's settings back, and ask again."
        )
    if plan.manifest.backend.in_portal or current == plan.manifest.state:
        return ""
    rescued = operation.job.rescued_state.read()
    is_there = surgery.contents_of(rescued) == surgery.contents_of(before)
    if current.serial >= parse_state(rescued).serial and not is_there:
        raise JobFailed(
            f"The backend has been written since the rescue, and is at serial {current.serial}. "
            "The rescued state would undo that. Export it on the server to see what must be "
            "imported, then ask for the repair on the stack's page."
        )
    return (
        f"The backend went from serial {plan.manifest.state.serial} to {current.serial} during or "
        "after that apply. Check that the addresses affected undo nobody else's work."
    )


def revision_in(state: bytes) -> StateRevision:
    return revision_of(parse_state(state) if state else None)


def complaint(engine: StackEngine, result: Result, operation: StateOperation) -> str:
    """What a command without `-json` said, less the indented lines, which quote the code."""
    scrubber = engine.context.scrubber
    lines = scrubber.text(result.stderr.read_text(errors="replace")).splitlines()
    said = " ".join(word for line in lines if not line.startswith(" ") for word in line.split())
    if operation.import_id:
        said = said.replace(" ".join(operation.import_id.split()), HIDDEN)
    return scrubber.text(said)[:800] or f"The engine exited with code {result.exit_code}."


def _starting_state(operation: StateOperation, found: bytes) -> bytes:
    if operation.version:
        return operation.version.read()
    if operation.job:
        return operation.job.rescued_state.read()
    if operation.kind == Kind.ADOPT_FILE:
        return stored_state(operation, OperationState.Purpose.UPLOADED)
    if operation.kind != Kind.IMPORT and (not found or parse_state(found).is_empty):
        raise JobFailed(f"The state at {operation.run.state_address} is empty.")
    return found


def _following(operation: StateOperation, content: bytes, before: bytes) -> bytes:
    """The content under the lineage and serial that it needs to follow `before`."""
    state, prior = parse_state(content), revision_in(before)
    # An adopted state joins the lineage of the emptied one that it follows.
    may_differ = operation.kind in operation.ADOPTIONS or not (prior.lineage and state.lineage)
    if state.lineage != prior.lineage and not may_differ:
        raise JobFailed(
            f"That state has the lineage {state.lineage}, and the stack's has {prior.lineage}, "
            "so it is no version of it."
        )
    lineage = prior.lineage or state.lineage or str(uuid.uuid4())
    in_portal = operation.run.state_address.startswith("portal://")
    if not (in_portal or operation.kind in operation.ADOPTIONS):
        # A higher one would let the push overwrite somebody else's write.
        return with_header(content, serial=prior.serial + 1, lineage=lineage)
    history = versions_of(operation.run.stack).filter(lineage=lineage)
    highest = max(prior.serial, history.aggregate(top=Max("serial", default=0))["top"])
    serial = highest + 1 if prior.lineage else max(highest + 1, state.serial)
    return with_header(content, serial=serial, lineage=lineage)


def _command(engine: StackEngine, operation: StateOperation) -> list[str]:
    flags = ["-no-color", *engine.early_var_args(), "--"]
    source, destination = operation.source, operation.destination
    match operation.kind:
        case Kind.IMPORT:
            flags = ["-no-color", "-input=false", *engine.var_args(), "--"]
            return ["import", *flags, destination, operation.import_id]
        case Kind.MOVE:
            return ["state", "mv", *flags, source, destination]
        case Kind.REMOVE:
            _require_known(operation.addresses, engine)
            return ["state", "rm", *flags, *operation.addresses]
        case Kind.REPLACE_PROVIDER:
            return ["state", "replace-provider", "-auto-approve", *flags, source, destination]
    return []


def _require_known(addresses: list[str], engine: StackEngine) -> None:
    """`state rm` passes over an unknown address in silence, if any other one matches."""
    known = [instance.address for instance in parse_state(engine.pull_state()).instances()]
    for address in addresses:
        within = (f"{address}.", f"{address}[")
        if not any(each == address or each.startswith(within) for each in known):
            raise JobFailed(f"The state has nothing at {address}. See the stack's resources.")


def _require_known_providers(state: bytes, known: list[str]) -> None:
    """The rehearsal runs a state's providers with the stack's credentials, before any approval."""
    allowed = {_BUILT_IN, *map(_without_registry, known)}
    for provider in _providers_in(state):
        if _without_registry(provider) not in allowed:
            raise JobFailed(
                f"The stack's code does not ask for the provider {provider[:200]}, so the portal "
                "will not run it. Add it to `required_providers`, and ask again."
            )


def _providers_in(state: bytes) -> list[str]:
    return [each.provider_source for each in parse_state(state).resources] if state else []


def _without_registry(provider: str) -> str:
    """Each engine finds the other's public providers in its own registry."""
    host, _, name = provider.lower().partition("/")
    return name if host in REGISTRY_HOSTS.values() else provider.lower()


def _nothing_to_do(operation: StateOperation) -> str:
    if operation.kind == Kind.REPLACE_PROVIDER:
        return f"No resource in the state uses the provider {operation.source}."
    return "It would leave the state as it is, so there is nothing to approve."
