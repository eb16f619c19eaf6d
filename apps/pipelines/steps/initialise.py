"""From a stack's settings to an initialised workdir whose backend is known."""

from contextlib import suppress
from dataclasses import dataclass

from apps.pipelines import host
from apps.pipelines.errors import JobFailed
from apps.pipelines.steps import output
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.root import BACKEND_RECORD, RootModule
from apps.pipelines.steps.state_claim import claim_own_backend
from apps.plans.manifest import Backend
from apps.runs.models import Run
from apps.stacks.services.variable_pastes import sensitive_inputs_record
from apps.states.claims import state_claim_drop
from iacportal import git, tools
from iacportal.tf.engine.session import Result
from iacportal.tf.language.backends import InitialisedBackend, initialised_backend
from iacportal.tf.policy.findings import Finding


@dataclass(frozen=True)
class Init:
    result: Result
    backend: InitialisedBackend
    in_portal: bool


def check_out(context: JobContext, remote: git.Remote) -> tuple[StackEngine, list[Finding]]:
    engine = choose_engine(context.run)
    host.sandbox().check()
    root, findings = fetch_root(context, remote)
    root.require_plannable()
    stack_engine = StackEngine(context, root, engine)
    stack_engine.take_cloud_identity(context.job.phase)
    return stack_engine, findings


def choose_engine(run: Run) -> tools.Engine:
    engine = tools.find_engine(run.stack.engine, run.stack.engine_version)
    run.engine, run.engine_version = engine.name, engine.version
    return engine


def fetch_root(context: JobContext, remote: git.Remote) -> tuple[RootModule, list[Finding]]:
    run, stack = context.run, context.stack
    commit = remote.fetch(run.ref or f"refs/heads/{stack.branch}")
    run.commit, run.commit_subject = commit.id, commit.subject[:300]
    run.commit_author = commit.author_name[:300]
    run.save(
        update_fields=["commit", "commit_subject", "commit_author", "engine", "engine_version"]
    )
    engine = f"{stack.get_engine_display()} {run.engine_version}" if run.engine else "no engine"
    context.log(f"{commit.id[:12]} with {engine}")
    root = RootModule(context.folder.workdir, stack)
    dropped = remote.checkout(commit.id, root.workdir.path)
    if root.workdir.is_dir(stack.path):
        # A committed one could name another backend or bring its own providers.
        root.remove(".terraform")
        declared = root.module.variables.values()
        sensitive_inputs_record(stack, declared, is_tracked_branch=not run.ref)
    findings = []
    if dropped:
        message = (
            f"Links that lead outside the repository were left out: {', '.join(dropped[:10])}."
        )
        findings.append(Finding("outside-link", "notice", "", message))
        context.log(message)
    return root, findings


def initialise(engine: StackEngine, *, read_only: bool = False) -> tuple[Backend, list[Finding]]:
    init = _successful_init(engine)
    actual = init.backend
    _select_workspace(engine, *(() if read_only else ("-or-create",)))
    address = state_address_record(engine, init)
    backend = Backend(init.in_portal, actual.type, address, locks=actual.locks(engine.env))
    message = (
        f"The {actual.type} backend does not lock its state as it is configured, so two writers "
        "could corrupt it. Turn locking on (for S3, `use_lockfile = true`) and plan again."
    )
    findings = [] if backend.locks else [Finding("backend-unlocked", "block", "", message)]
    if not init.in_portal and (problem := claim_own_backend(engine, actual)):
        if read_only:
            raise JobFailed(problem)
        findings.append(Finding("state-shared", "block", "", problem))
    return backend, findings


def open_backend(engine: StackEngine, *, despite_providers: bool) -> Backend:
    """For a state operation. It creates no workspace, and needs no engine for the portal's state.

    `despite_providers` is for a state that names a provider which cannot be installed.
    """
    root = engine.root
    if root.keeps_state_in_portal:
        root.point_at_portal_if_due()
        return Backend(True, "http", _address_record(engine, None), locks=True)
    if despite_providers:
        # The failed `init` below would lock none of the configuration's own.
        with suppress(tools.ToolError):
            engine.init(in_portal=False, with_backend=False)
    try:
        actual = _successful_init(engine).backend
    except (JobFailed, tools.ToolError):
        actual = initialised_backend(root.read(BACKEND_RECORD) or b"{}")
        engine.context.scrubber.inject(actual.secrets())
        is_set_up = actual.type == root.module.backends[-1].type != "local"
        if not (despite_providers and is_set_up):
            raise
        engine.context.raise_if_stopped()
        engine.restore_providers()
    _select_workspace(engine)
    address = _address_record(engine, actual)
    if problem := claim_own_backend(engine, actual):
        raise JobFailed(problem)
    return Backend(False, actual.type, address, locks=actual.locks(engine.env))


def _successful_init(engine: StackEngine) -> Init:
    context, init = engine.context, run_init(engine)
    result = init.result
    if result.exit_code != 0:
        diagnostics = output.release(context, result, output.events_of(result))
        raise output.failure("Initialising", result, diagnostics)
    lines = (event.text.removeprefix("- ") for event in output.events_of(result))
    context.log(*(line for line in lines if line.startswith(("Installed ", "Downloading "))))
    return init


def _select_workspace(engine: StackEngine, *flags: str) -> None:
    if (workspace := engine.context.stack.workspace) != "default":
        select = ["workspace", "select", "-no-color", *flags, *engine.early_var_args()]
        engine.output_of(engine.run(*select, workspace), f"select the workspace {workspace}")


def run_init(engine: StackEngine) -> Init:
    root = engine.root
    in_portal = root.point_at_portal_if_due()
    expected = "http" if in_portal else root.module.backends[-1].type
    engine.connect_state(in_portal=in_portal, backend_type=expected)
    result = engine.init(in_portal=in_portal)
    actual = initialised_backend(root.read(BACKEND_RECORD) or b"{}")
    engine.context.scrubber.inject(actual.secrets())
    is_another = actual.type != expected or (in_portal and any(actual.config.values()))
    if result.exit_code == 0 and is_another:
        raise JobFailed(
            f"The engine set up another backend ({actual.type}) than the portal expected. "
            "Declare the backend once, and not in an override file."
        )
    return Init(result, actual, in_portal)


def state_address_record(engine: StackEngine, init: Init) -> str:
    return _address_record(engine, None if init.in_portal else init.backend)


def _address_record(engine: StackEngine, own: InitialisedBackend | None) -> str:
    context, stack = engine.context, engine.context.stack
    address = own.address(engine.env) if own else f"portal://{stack.slug}"
    if stack.workspace != "default":
        address += f" (workspace {stack.workspace})"
    context.run.state_address = context.scrubber.text(address)[:500]
    context.run.save(update_fields=["state_address"])
    if own is None:
        state_claim_drop(context.run)
    context.log(f"State: {context.run.state_address}")
    return context.run.state_address
