"""From a stack's settings to an initialised workdir whose backend is known."""

from apps.pipelines import host, output
from apps.pipelines.context import JobContext
from apps.pipelines.engine import StackEngine
from apps.pipelines.errors import JobFailed
from apps.pipelines.root import BACKEND_RECORD, RootModule
from apps.plans.manifest import Backend
from iacportal import git, tools
from iacportal.tf.backends import initialised_backend
from iacportal.tf.findings import Finding


def check_out(context: JobContext, remote: git.Remote) -> tuple[StackEngine, list[Finding]]:
    run, stack = context.run, context.stack
    engine = tools.find_engine(stack.engine, stack.engine_version)
    host.sandbox().check()
    commit = remote.fetch(run.ref or f"refs/heads/{stack.branch}")
    run.commit, run.commit_subject = commit.id, commit.subject[:300]
    run.commit_author = commit.author_name[:300]
    run.engine, run.engine_version = engine.name, engine.version
    run.save(
        update_fields=["commit", "commit_subject", "commit_author", "engine", "engine_version"]
    )
    context.log(f"{commit.id[:12]} with {stack.get_engine_display()} {engine.version}")
    root = RootModule(context.folder.workdir, stack)
    dropped = remote.checkout(commit.id, root.workdir.path)
    root.require_plannable()
    # A committed one could name another backend or bring its own providers.
    root.remove(".terraform")
    findings = []
    if dropped:
        message = (
            f"Links that lead outside the repository were left out: {', '.join(dropped[:10])}."
        )
        findings.append(Finding("outside-link", "notice", "", message))
        context.log(message)
    return StackEngine(context, root, engine), findings


def initialise(engine: StackEngine) -> tuple[Backend, list[Finding]]:
    context, root = engine.context, engine.root
    in_portal = root.point_at_portal_if_due()
    expected = "http" if in_portal else root.module.backends[-1].type
    engine.connect_state(in_portal=in_portal, backend_type=expected)
    result = engine.init(in_portal=in_portal)
    actual = initialised_backend(root.read(BACKEND_RECORD) or b"{}")
    context.scrubber.inject(actual.secrets())
    if result.exit_code != 0:
        diagnostics = output.release(context, result, output.events_of(result))
        raise output.failure("Initialising", result, diagnostics)
    lines = (event.text.removeprefix("- ") for event in output.events_of(result))
    context.log(*(line for line in lines if line.startswith(("Installed ", "Downloading "))))
    if actual.type != expected or (in_portal and any(actual.config.values())):
        raise JobFailed(
            f"The engine set up another backend ({actual.type}) than the portal expected. "
            "Declare the backend once, and not in an override file."
        )
    workspace = context.stack.workspace
    address = f"portal://{context.stack.slug}" if in_portal else actual.address(engine.env)
    if workspace != "default":
        select = ["workspace", "select", "-no-color", "-or-create", *engine.early_var_args()]
        engine.output_of(engine.run(*select, workspace), f"select the workspace {workspace}")
        address += f" (workspace {workspace})"
    address = context.scrubber.text(address)[:500]
    backend = Backend(in_portal, actual.type, address, locks=actual.locks(engine.env))
    context.run.state_address = address
    context.run.save(update_fields=["state_address"])
    context.log(f"State: {address}")
    message = (
        f"The {actual.type} backend does not lock its state as it is configured, so two writers "
        "could corrupt it. Turn locking on (for S3, `use_lockfile = true`) and plan again."
    )
    return backend, [] if backend.locks else [Finding("backend-unlocked", "block", "", message)]
