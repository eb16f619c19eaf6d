"""The gate's checks that need a worker: on a private copy of the bundle, git and the backend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from apps.approvals import gate
from apps.approvals.fingerprints import fingerprints_of
from apps.approvals.starting import Refused, require_database_checks, worker_check
from apps.credentials.granting import WrongAccount
from apps.pipelines.errors import EXPLAINED
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine, revision_of
from apps.pipelines.steps.root import BACKEND_RECORD, RootModule
from apps.pipelines.steps.state_claim import claim_own_backend
from apps.plans.bundles import BundleError, bundle_unpack
from apps.plans.manifest import Manifest
from apps.policies.policy import policy_of
from apps.runs.lifecycle import Status
from iacportal import tools
from iacportal.tf.formats.evidence import evidence_problems
from iacportal.tf.formats.plan import Plan
from iacportal.tf.formats.state import parse_state
from iacportal.tf.language.backends import InitialisedBackend, initialised_backend


def open_and_check(
    context: JobContext, *, on_plan: Callable[[Plan], None] = lambda _: None
) -> StackEngine:
    """Returns an engine that is ready to apply, or raises `Refused`."""
    manifest, binary = open_bundle(context)
    with checking(context, gate.EVIDENCE) as problems:
        engine = engine_on_bundle(context, binary)
        problems += _evidence_problems(engine, manifest, on_plan)
    check_code(context, manifest)
    take_apply_identity(engine, manifest)
    backend = manifest.backend
    engine.connect_state(in_portal=backend.in_portal, backend_type=backend.type)
    if not backend.in_portal:
        with checking(context, gate.STATE) as problems:
            pulled = engine.pull_state()
            current = revision_of(parse_state(pulled) if pulled else None)
            problems.append(gate.state_problem(manifest.state, current))
            problems.append(shared_state_problem(engine))
    return engine


def open_bundle(context: JobContext) -> tuple[Manifest, tools.Engine]:
    run, stack, folder = context.run, context.stack, context.folder
    with checking(context, gate.BUNDLE) as problems:
        try:
            bundle_unpack(plan=run.sealed_plan, workdir=folder.workdir.path, scratch=folder.scratch)
        except BundleError as error:
            problems.append(f"{error} Tell an administrator, then plan again.")
    manifest = run.sealed_plan.manifest
    # Now as well as at the start, so that a refused run never gets near the apply's credentials.
    require_database_checks(run)
    inputs = fingerprints_of(stack, context.variables, policy_of(stack))
    if problem := gate.inputs_problem(manifest, inputs):
        raise Refused(gate.INPUTS, problem)

    with checking(context, gate.ENGINE):
        binary = tools.find_engine(manifest.engine, manifest.engine_version)
    return manifest, binary


def engine_on_bundle(context: JobContext, binary: tools.Engine) -> StackEngine:
    engine = StackEngine(context, RootModule(context.folder.workdir, context.stack), binary)
    context.scrubber.inject(_backend_of(engine).secrets())
    return engine


def shared_state_problem(engine: StackEngine) -> str:
    return claim_own_backend(engine, _backend_of(engine))


def _backend_of(engine: StackEngine) -> InitialisedBackend:
    return initialised_backend(engine.root.read(BACKEND_RECORD) or b"{}")


def check_code(context: JobContext, manifest: Manifest) -> None:
    with checking(context, gate.CODE) as problems:
        problems += _code_problems(context, manifest)


def take_apply_identity(engine: StackEngine, manifest: Manifest) -> None:
    """After every check that needs no credentials, so that a stale plan never gets them."""
    context = engine.context
    if manifest.aws is None:
        engine.take_cloud_identity(context.job.phase)
        return
    with checking(context, gate.ACCOUNT) as problems:
        try:
            engine.take_cloud_identity(context.job.phase)
        except WrongAccount as error:
            problems.append(error.detail)


@contextmanager
def checking(context: JobContext, rule: gate.Rule) -> Iterator[list[str]]:
    """A check that cannot be made refuses too, but leaves the plan for another try."""
    problems: list[str] = []
    try:
        yield problems
    except EXPLAINED as error:
        context.raise_if_stopped()
        problem = context.scrubber.text(f"It could not be checked. {error} Then apply again.")
        raise Refused(rule, problem, fallback=Status.APPROVED) from None
    worker_check(context.run, rule, " ".join(filter(None, problems)))
    context.log(f"ok: {rule.label}")


def _evidence_problems(
    engine: StackEngine, manifest: Manifest, on_plan: Callable[[Plan], None]
) -> list[str]:
    engine.restore_providers()
    plan = engine.read_plan()
    on_plan(plan)
    return evidence_problems(
        plan,
        refreshed="-refresh=true" in manifest.flags,
        backend_empty=engine.root.planned_state.manages_nothing,
        targeted=manifest.is_targeted,
    )


def _code_problems(context: JobContext, manifest: Manifest) -> list[str]:
    remote = context.remote()
    head = remote.fetch(f"refs/heads/{context.stack.branch}")
    watched = remote.watch(head.id, manifest.watch_roots)
    changed = sorted({path for path, _ in watched.items() ^ manifest.watched.items()})
    if not changed:
        return []
    places = ", ".join("the repository's root" if p == "." else p for p in changed[:5])
    again = gate.ASK_AGAIN if manifest.operation else gate.PLAN_AGAIN
    return [
        f"Since this plan, files changed in {places} on {context.stack.branch}, "
        f"which is now at {head.id[:8]}. {again}"
    ]
