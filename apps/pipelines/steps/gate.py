"""The gate's checks that need a worker: on a private copy of the bundle, git and the backend."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import structs

from apps.credentials.grants import WrongAccount
from apps.pipelines.errors import EXPLAINED, GateCheck, GateFailed, JobFailed
from apps.pipelines.steps.allowed import limits_problem
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.execution_mode import require_local_execution
from apps.pipelines.steps.root import UNIT_RECORD, RootModule
from apps.plans.manifest import ASK_AGAIN, PLAN_AGAIN, Manifest
from iacportal import git, tools
from iacportal.tf.terragrunt.unit import parse_unit
from iacportal.tools.engines import need_engine


@contextmanager
def checking(job: JobContext, check: GateCheck) -> Iterator[list[str]]:
    """A check that cannot be made refuses too, but leaves the plan for another try."""
    problems: list[str] = []
    try:
        yield problems
    except EXPLAINED as error:
        job.raise_if_stopped()
        problem = job.scrubber.text(f"It could not be checked. {error} Then apply again.")
        raise GateFailed(check, problem, was_checked=False) from None
    if problem := " ".join(filter(None, problems)):
        raise GateFailed(check, problem)
    job.portal.passed(check)


def open_bundle(job: JobContext) -> tuple[Manifest, tools.Engine]:
    with checking(job, "bundle"):
        manifest = job.portal.open_bundle(job.folder.workdir.path, job.folder.scratch, job.tmp.path)
    # Now as well as at the start, so that a refused run never gets near the apply's credentials.
    job.portal.require_approved()
    with checking(job, "engine"):
        binary = need_engine(manifest.engine, manifest.engine_version, job.log)
    if job.spec.limits.limits_code:
        with checking(job, "limits") as problems:
            root = _sealed_root(job, manifest)
            problems.append(limits_problem(job, root, root.installed_needs()))
    return manifest, binary


def engine_on_bundle(job: JobContext, manifest: Manifest, binary: tools.Engine) -> StackEngine:
    engine = StackEngine(job, _sealed_root(job, manifest), binary)
    job.scrubber.inject(engine.root.backend().secrets())
    return engine


def check_code(job: JobContext, manifest: Manifest) -> None:
    with checking(job, "code") as problems:
        head = job.remote.fetch(f"refs/heads/{job.stack.branch}")
        problems.append(code_problem(manifest, job.remote, job.stack.branch, head.id))


def code_problem(manifest: Manifest, remote: git.Remote, branch: str, head: str) -> str:
    watched = remote.watch(head, manifest.watch_roots, manifest.documentation)
    if not (changed := sorted({path for path, _ in watched.items() ^ manifest.watched.items()})):
        return ""
    places = ", ".join("the repository's root" if p == "." else p for p in changed[:5])
    return (
        f"Since this plan, files changed in {places} on {branch}, "
        f"which is now at {head[:8]}. {ASK_AGAIN if manifest.operation else PLAN_AGAIN}"
    )


def check_execution(job: JobContext, engine: StackEngine) -> None:
    """The plan stays good, for once its workspace is back under local execution."""
    try:
        require_local_execution(job, engine)
    except JobFailed as error:
        job.raise_if_stopped()
        raise GateFailed("state", str(error), was_checked=False) from None


def connect_for_apply(job: JobContext, engine: StackEngine, manifest: Manifest) -> None:
    """After every check that needs no credentials, so that a stale plan never gets them."""
    if manifest.aws is None:
        engine.take_cloud_identity()
    else:
        with checking(job, "account") as problems:
            try:
                engine.take_cloud_identity()
            except WrongAccount as error:
                problems.append(error.detail)
    engine.connect_state(in_portal=manifest.backend.in_portal, backend_type=manifest.backend.type)


def _sealed_root(job: JobContext, manifest: Manifest) -> RootModule:
    """The manifest, and nothing in the bundle, says in which folder the plan file is."""
    workdir, unit = job.folder.workdir, None
    if manifest.unit:
        record = parse_unit(workdir.read(f"{manifest.unit.folder}/{UNIT_RECORD}"))
        unit = structs.replace(record, folder=manifest.unit.folder)
    return RootModule(workdir, job.stack, unit)
