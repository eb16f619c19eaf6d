"""A stack's watched files. Pushes, staleness, its commits and the author rule all go by them."""

from collections.abc import Iterable
from dataclasses import dataclass

from apps.pipelines.steps.engine import StackEngine
from apps.stacks.effective import variables_for
from apps.stacks.models import Stack, Variable
from iacportal.git import Commit, Remote
from iacportal.tf.language.reads import Files, Root, paths_read


def watched_paths(
    files: Files, commit: str, stack: Stack, variables: Iterable[Variable]
) -> list[str]:
    given = variables_for(variables, Variable.Phase.PLAN)

    def values(kind: Variable.Kind) -> dict[str, str | None]:
        return {v.name: None if v.secret else v.value for v in given if v.kind == kind}

    root = Root(
        folder=stack.path,
        engine=stack.engine,
        workspace=stack.workspace,
        var_files=stack.var_files,
        backend_files=stack.backend_files,
        variables=values(Variable.Kind.TERRAFORM),
        environment=values(Variable.Kind.ENV),
    )
    return sorted({*paths_read(files, commit, root), *stack.watch_paths})


@dataclass(frozen=True)
class Watch:
    roots: list[str]
    # Path → git object ID, with links followed.
    ids: dict[str, str]
    commits: list[Commit]


def watch(engine: StackEngine, remote: Remote, *, since: str | None) -> Watch:
    """What a run's commit has in its watched files, and who has changed them. Needs no database."""
    context, commit = engine.context, engine.context.run.commit
    paths = watched_paths(Files(remote), commit, context.stack, context.variables)
    # `init` has also seen the modules that a submodule's code calls.
    roots = sorted({*paths, *engine.root.local_module_paths()})
    commits = remote.commits(commit, since=since, paths=roots)
    return Watch(roots, remote.watch(commit, roots), commits)
