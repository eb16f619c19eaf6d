"""What a sealed plan rests on: the stack's watched files, and the manifest."""

from dataclasses import dataclass

from django.utils import timezone

from apps.credentials.aws import Caller
from apps.pipelines.spec import Basis
from apps.pipelines.steps.context import JobContext
from apps.pipelines.steps.engine import StackEngine
from apps.pipelines.steps.watched_files import watched_files
from apps.plans.manifest import AwsCaller, Backend, Manifest, SealedUnit, StateRevision
from iacportal.git import Commit, Documentation
from iacportal.tf.language.reads import Files


@dataclass(frozen=True)
class Watched:
    commit: str
    roots: list[str]
    # Path → git object ID, with links followed.
    ids: dict[str, str]
    commits: list[Commit]
    documentation: Documentation


def watch(job: JobContext, engine: StackEngine, commit: str, *, since: str | None) -> Watched:
    """What a commit has in its watched files, and who has changed them."""
    remote = job.remote
    # `init` has also seen the modules that a submodule's code calls.
    modules, variables = engine.root.local_module_paths(), job.spec.variables["plan"]
    roots, documentation = watched_files(Files(remote), commit, job.stack, variables, modules)
    commits = remote.commits(commit, since=since, paths=roots, without=documentation)
    ids = remote.watch(commit, roots, documentation)
    return Watched(commit, roots, ids, commits, documentation)


def manifest_of(
    job: JobContext,
    engine: StackEngine,
    basis: Basis,
    *,
    watched: Watched,
    backend: Backend,
    state: StateRevision,
    bundle_sha256: str,
    aws: Caller | None,
) -> Manifest:
    """The part that a plan and a state operation have in common."""
    return Manifest(
        run=job.run.id,
        stack=job.stack.slug,
        planned_at=timezone.now(),
        commit=watched.commit,
        path=job.stack.path,
        engine=engine.binary.name,
        engine_version=engine.binary.version,
        flags=[],
        emergency=job.run.is_emergency,
        backend=backend,
        state=state,
        fingerprints=basis.fingerprints,
        watched=watched.ids,
        watch_roots=watched.roots,
        ephemeral_variables=[],
        rotating_variables=basis.rotating_variables,
        bundle_sha256=bundle_sha256,
        aws=AwsCaller(aws.account, aws.arn) if aws else None,
        unit=SealedUnit(unit.folder) if (unit := engine.root.unit) else None,
        documentation=watched.documentation,
        inputs=basis.inputs,
    )
