"""The one definition of a stack's watched files."""

import glob
import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from apps.pipelines.spec import StackSpec, Variable, VariableKind
from apps.pipelines.steps.version_files import version_files
from iacportal.git.documentation import Documentation, Opened
from iacportal.tf.language.reads import Files, Root
from iacportal.tf.language.reads.opening import open_command
from iacportal.tf.language.reads.paths import NamedPaths
from iacportal.tf.terragrunt.reading import stack_paths


class WatchedFiles(NamedTuple):
    """All that is at or under `paths`, but for the documentation."""

    paths: list[str]
    documentation: Documentation


def watched_files(
    files: Files,
    commit: str,
    stack: StackSpec,
    variables: Sequence[Variable],
    modules: Sequence[str] = (),
) -> WatchedFiles:
    """Pushes, staleness, a plan's commits and the author rule all go by these.

    `modules` are local ones that the engine has found.
    """

    def values(kind: VariableKind) -> dict[str, str | None]:
        return {v.name: None if v.secret else v.value for v in variables if v.kind == kind}

    root = Root(
        folder=stack.path,
        engine=stack.engine,
        workspace=stack.workspace,
        var_files=stack.var_files,
        backend_files=stack.backend_files,
        variables=values("terraform"),
        environment=values("env"),
    )
    tree, reads = files.remote.tree(commit), stack_paths(files, commit, root)
    # Nothing has looked at what the code of these opens.
    unseen = [m for m in modules if not any(map(PurePosixPath(m).is_relative_to, reads.paths))]
    named = [*version_files(files, commit, stack), *stack.watch_paths, *unseen]
    paths = sorted({*reads.paths, *named, *modules})
    opened = {*reads.opened, *map(Opened, named), *_opened_by_commands(files, commit, stack)}
    for each in list(opened):
        opened |= {Opened(path) for path in tree.watch([each.path]) if path != each.path}
    # A link, the file that it leads to and a submodule can be code under any name.
    watched = [*map(Opened, tree.watch(paths))]
    opened |= {each for each in watched if each.path in tree.files or each.path in tree.links}
    opened |= {Opened(path) for path in tree.submodules if any(w.holds(path) for w in watched)}
    return WatchedFiles(paths, Documentation(documentation_patterns(stack), sorted(opened)))


def documentation_patterns(stack: StackSpec) -> list[str]:
    """One with a slash may start at the repository's top or at the stack's folder."""
    patterns, folder = stack.documentation_paths, glob.escape(stack.path)
    own = (posixpath.normpath(f"{folder}/{each}") for each in patterns if "/" in each)
    return sorted({*patterns, *own})


def _opened_by_commands(files: Files, commit: str, stack: StackSpec) -> set[Opened]:
    folder = files.remote.tree(commit).resolve(stack.path) or stack.path
    paths = NamedPaths(files, commit, folder)
    for command in (*stack.before_plan, *stack.after_plan):
        paths.note(command, "command")
        open_command(paths, command, [folder])
    return paths.opened
