"""A stack's watched files. Pushes, staleness, its commits and the author rule all go by them."""

from collections.abc import Iterable

from apps.pipelines.engine import StackEngine
from apps.stacks.effective import variables_for
from apps.stacks.models import Stack, Variable
from iacportal.git import Remote
from iacportal.tf.reads import Files, Root, paths_read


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


def watch_roots(engine: StackEngine, remote: Remote) -> list[str]:
    """For a manifest. `init` has also seen the modules that a submodule's code calls."""
    context = engine.context
    paths = watched_paths(Files(remote), context.run.commit, context.stack, context.variables)
    return sorted({*paths, *engine.root.local_module_paths()})
