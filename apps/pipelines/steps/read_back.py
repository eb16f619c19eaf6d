"""Reading a stack's state back: for its secrets, its inventory and a snapshot."""

from apps.inventory.services import inventory_is_from, inventory_replace
from apps.pipelines.errors import JobFailed
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.continuity import Continuity
from apps.pipelines.steps.engine import StackEngine, revision_of
from apps.pipelines.steps.root import ERRORED_STATE
from apps.plans.manifest import Backend, StateRevision
from apps.runs.models import Run
from apps.states.versions import held_version, snapshot_store, versions_of
from iacportal.sandbox import Process
from iacportal.tf.engine.session import Watch
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.secrets import shown_state_secrets, state_secrets

_PATIENCE_SECONDS = 900


def wait_out(process: Process) -> int:
    """A cancel that comes this late was meant for the write, and must not hide what it did."""
    if (exit_code := process.wait(_PATIENCE_SECONDS)) is None:
        process.kill()
        raise JobFailed("The backend did not answer in time.")
    return exit_code


def learn_stored_secrets(context: JobContext) -> None:
    if version := versions_of(context.stack).first():
        context.scrubber.add(state_secrets(parse_state(version.read())))


def learn_applied_secrets(engine: StackEngine, rescued: bytes, *, watch: Watch) -> None:
    """Only `show` knows which attributes a provider marks, such as a generated password."""
    args = ["show", "-json", "-no-color", *engine.early_var_args()]
    if rescued:
        engine.root.workdir.write(engine.root.path(ERRORED_STATE), rescued)
        args.append(ERRORED_STATE)
    shown = engine.output_of(engine.run(*args, watch=watch), "read the state back")
    engine.context.scrubber.add(shown_state_secrets(shown))
    engine.context.masking.learn_applied(shown)


def catch_up_for_check(engine: StackEngine, backend: Backend) -> None:
    """A check against another state, or an older one, would report nonsense."""
    prior = revision_of(engine.root.planned_state)
    continuity = Continuity(engine.context.stack, backend, prior)
    if continuity.other_lineage or continuity.lower_serial:
        raise JobFailed(
            "The backend does not hold the state that this stack's resources are in, so they "
            "could not be checked. Check the backend, its settings and the workspace."
        )
    if not continuity.other_address:
        catch_up(engine, backend, prior)


def catch_up(engine: StackEngine, backend: Backend, prior: StateRevision) -> None:
    """Take stock of state that was written elsewhere than by a finished apply."""
    context = engine.context
    is_news = not inventory_is_from(context.stack, lineage=prior.lineage, serial=prior.serial)
    # A preview runs unreviewed code, which could point at any state.
    if context.run.kind != Run.Kind.PREVIEW and prior != StateRevision() and is_news:
        take_stock(engine, backend)


def take_stock(engine: StackEngine, backend: Backend, *, watch: Watch | None = None) -> None:
    context = engine.context
    if backend.in_portal:
        version = held_version(context.stack)
        content = version.read() if version else b""
    else:
        content = engine.pull_state(watch=watch)
    state = parse_state(content) if content else None
    if state is None or revision_of(state) == StateRevision():
        return
    if not backend.in_portal:
        snapshot_store(run=context.run, content=content)
    context.scrubber.add(state_secrets(state))
    inventory_replace(stack=context.stack, state=state, scrubber=context.scrubber)
