"""The state that an operation would leave, worked out on a private copy."""

import uuid

from apps.pipelines.errors import JobFailed
from apps.pipelines.spec import Operation, RehearsalTask, Rescue
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine, revision_in
from apps.pipelines.steps.private_state import PrivateState
from apps.plans.manifest import Backend
from iacportal.phrases import first_few
from iacportal.tf.engine.session import Result
from iacportal.tf.formats.state import parse_state, with_header
from iacportal.tf.language.provider_uses import BUILT_IN
from iacportal.tf.masking.secrets import HIDDEN, state_secrets
from iacportal.tf.states import surgery
from iacportal.tools.lockfile import LOCK_FILE, parse_locks
from iacportal.tools.seeds import REGISTRY_HOSTS


def edited_state(
    job: JobContext,
    engine: StackEngine,
    task: RehearsalTask,
    copy: PrivateState,
    *,
    backend: Backend,
    found: bytes,
    before: bytes,
) -> bytes:
    """`found` is in the backend that the job opened; `before` is what the write will replace."""
    operation = task.operation
    # While the copy is empty, `init` has locked only what the code asks for.
    declared = list(parse_locks(engine.root.read(LOCK_FILE) or b""))
    start = job.portal.read_state("source") if task.has_source else found
    needs_content = not task.has_source and operation.kind != "import"
    if needs_content and (not found or parse_state(found).is_empty):
        raise JobFailed(f"The state at {backend.address} is empty.")
    if start:
        job.scrubber.add(state_secrets(parse_state(start)))
        start = _following(task, backend, start, before)
    copy.write(start)
    if operation.kind == "import":
        copy.install_providers()
    for command in _commands(engine, operation):
        result = engine.run(*command)
        if result.exit_code != 0:
            job.scrubber.inject(filter(None, [operation.import_id]))
            raise JobFailed(f"The rehearsal failed. {complaint(job, result, operation)}")
    after = copy.read()
    unchanged = surgery.contents_of(after) == surgery.contents_of(before)
    if not after or (unchanged and operation.kind != "push_rescued"):
        raise JobFailed(_nothing_to_do(operation))
    if operation.kind in ("replace_provider", "adopt_file"):
        _require_known_providers(after, [*declared, *_providers_in(found)])
    if operation.kind == "replace_provider":
        copy.install_providers()
    return _following(task, backend, after, before)


def rescue_caution(job: JobContext, rescue: Rescue, backend: Backend, before: bytes) -> str:
    """An own backend does not say who wrote a version, so only serials can tell."""
    plan, current = rescue.manifest, revision_in(before)
    if plan is None or plan.backend.address != backend.address:
        raise JobFailed(
            f"The state of run {rescue.run_id} was meant for another backend than the "
            "stack has now. Put the backend's settings back, and ask again."
        )
    if plan.backend.in_portal or current == plan.state:
        return ""
    rescued = job.portal.read_state("source")
    is_there = surgery.contents_of(rescued) == surgery.contents_of(before)
    if current.serial >= parse_state(rescued).serial and not is_there:
        raise JobFailed(
            f"The backend has been written since the rescue, and is at serial {current.serial}. "
            "The rescued state would undo that. Have a portal administrator export it, with "
            f"`iacportal state rescued {rescue.run_id}`, to see what must be imported. Then ask "
            "for the repair on the stack's page."
        )
    return (
        f"The backend went from serial {plan.state.serial} to {current.serial} during or "
        "after that apply. Check that the addresses affected undo nobody else's work."
    )


def complaint(job: JobContext, result: Result, operation: Operation) -> str:
    """What a command without `-json` said, less the indented lines, which quote the code."""
    lines = job.scrubber.text(result.stderr.read_text(errors="replace")).splitlines()
    said = " ".join(word for line in lines if not line.startswith(" ") for word in line.split())
    if operation.import_id:
        said = said.replace(" ".join(operation.import_id.split()), HIDDEN)
    return job.scrubber.text(said)[:800] or f"The engine exited with code {result.exit_code}."


def _following(task: RehearsalTask, backend: Backend, content: bytes, before: bytes) -> bytes:
    """The content under the lineage and serial that it needs to follow `before`."""
    state, prior = parse_state(content), revision_in(before)
    # An adopted state joins the lineage of the emptied one that it follows.
    may_differ = task.operation.adopts or not (prior.lineage and state.lineage)
    if state.lineage != prior.lineage and not may_differ:
        raise JobFailed(
            f"That state has the lineage {state.lineage}, and the stack's has {prior.lineage}, "
            "so it is no version of it."
        )
    lineage = prior.lineage or state.lineage or str(uuid.uuid4())
    if not (backend.in_portal or task.operation.adopts):
        # A higher one would let the push overwrite somebody else's write.
        return with_header(content, serial=prior.serial + 1, lineage=lineage)
    highest = max(prior.serial, task.highest_serials.get(lineage, 0))
    serial = highest + 1 if prior.lineage else max(highest + 1, state.serial)
    return with_header(content, serial=serial, lineage=lineage)


def _commands(engine: StackEngine, operation: Operation) -> list[list[str]]:
    flags = ["-no-color", *engine.early_var_args(), "--"]
    source, destination = operation.source, operation.destination
    match operation.kind:
        case "import":
            flags = ["-no-color", "-input=false", *engine.var_args(), "--"]
            return [["import", *flags, destination, operation.import_id]]
        case "mv":
            return [["state", "mv", *flags, source, destination]]
        case "rm":
            _require_known(operation.addresses, engine)
            return [["state", "rm", *flags, *operation.addresses]]
        case "untaint":
            _require_tainted(operation.addresses, engine)
            # Terraform's takes no variables, not even `const` ones.
            flags = ["-no-color", *engine.backend_var_args(), "--"]
            return [["untaint", *flags, address] for address in operation.addresses]
        case "replace_provider":
            return [["state", "replace-provider", "-auto-approve", *flags, source, destination]]
    return []


def _require_known(addresses: list[str], engine: StackEngine) -> None:
    """`state rm` passes over an unknown address in silence, if any other one matches."""
    known = [instance.address for instance in parse_state(engine.pull_state()).instances()]
    for address in addresses:
        within = (f"{address}.", f"{address}[")
        if not any(each == address or each.startswith(within) for each in known):
            raise JobFailed(f"The state has nothing at {address}. See the stack's resources.")


def _require_tainted(addresses: list[str], engine: StackEngine) -> None:
    """The engine's own refusal advises a flag, and takes a resource's instances for nothing."""
    instances = parse_state(engine.pull_state()).instances()
    tainted = [each.address for each in instances if each.status == "tainted"]
    if wrong := [address for address in addresses if address not in tainted]:
        others = f"These are: {first_few(tainted)}." if tainted else "No object is."
        raise JobFailed(f"Nothing at {wrong[0]} is tainted. {others}")


def _require_known_providers(state: bytes, known: list[str]) -> None:
    """The rehearsal runs a state's providers with the stack's credentials, before any approval."""
    allowed = {BUILT_IN, *map(_without_registry, known)}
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


def _nothing_to_do(operation: Operation) -> str:
    if operation.kind == "replace_provider":
        return f"No resource in the state uses the provider {operation.source}."
    return "It would leave the state as it is, so there is nothing to approve."
