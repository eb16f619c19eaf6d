"""The files that both a stack and the one that goes before it read."""

import posixpath
from collections.abc import Callable, Iterable

from apps.pipelines.spec import FirstStack, StackSpec
from apps.pipelines.steps.seal import Watched
from apps.pipelines.steps.watched_files import WatchedFiles, watched_files
from apps.promotions.record import Attempt
from iacportal.git import Documentation, Remote
from iacportal.tf.language.reads import Files
from iacportal.tf.language.varfiles import auto_var_files

_GIVEN_BY_NAME = (".tfvars", ".tfvars.json", ".tfbackend")


class SharedCode:
    """Both are read at this plan's commit, so a module that the change gives to both counts."""

    def __init__(self, remote: Remote, stack: StackSpec, ours: Watched, first: FirstStack) -> None:
        self._remote, self._parsed, self._first = remote, Files(remote), first
        paths, documentation = self._read_by_first(ours.commit)
        theirs = remote.watch(ours.commit, paths, documentation)
        holder = remote.tree(ours.commit).holder
        self._is_read = (_within(map(holder, ours.ids)), _within(map(holder, theirs)))
        self._documentation = (ours.documentation, documentation)
        self._given = (_given_to(stack), _given_to(first.stack))
        self._has_one_folder = stack.path == first.stack.path
        self.files = self._files_at(ours.commit)
        self.awaited = {
            path: content
            for path, content in theirs.items()
            if self._is_read[0](holder(path)) or any(map(_within([path]), ours.ids))
        }

    def differing_from(self, attempt: Attempt) -> list[str]:
        """A file that was there already, but that the first stack did not read yet, differs."""
        then = self._files_at(attempt.commit)
        differing = {path for path, _ in self.files.items() ^ then.items()}
        watched = attempt.watched
        if watched is None:
            if differing:
                return sorted(differing)
            watched = self._remote.watch(attempt.commit, self._read_by_first(attempt.commit).paths)
        was_read = _within(map(self._remote.tree(attempt.commit).holder, watched))
        return sorted(differing | {path for path in self.files if not was_read(path)})

    def _read_by_first(self, commit: str) -> WatchedFiles:
        stack, tree = self._first.stack, self._remote.tree(commit)
        # Its folder may be on its own branch only.
        if tree.holder(tree.resolve(stack.path) or "") not in tree.ids:
            known = (each.watched for each in self._first.history.attempts if each.watched)
            return WatchedFiles(list(next(known, ())), Documentation())
        return watched_files(self._parsed, commit, stack, self._first.variables)

    def _files_at(self, commit: str) -> dict[str, str]:
        tree = self._remote.tree(commit)
        paths = filter(self._is_shared, tree.ids.keys() - tree.folders.keys())
        return {path: f"{tree.modes[path]} {tree.ids[path]}" for path in paths}

    def _is_shared(self, path: str) -> bool:
        return (
            all(is_read(path) for is_read in self._is_read)
            and not any(each.covers(path) for each in self._documentation)
            and not self._is_one_stacks(path)
        )

    def _is_one_stacks(self, path: str) -> bool:
        """Stacks on one folder all watch each other's var files, but read only their own."""
        if auto_var_files([posixpath.basename(path)]):
            return False
        ours, theirs = (path in given for given in self._given)
        if ours and theirs:
            return False
        if ours or theirs:
            return self._has_one_folder
        is_opened = any(each.holds(path) for docs in self._documentation for each in docs.opened)
        return self._has_one_folder and path.endswith(_GIVEN_BY_NAME) and not is_opened


def _given_to(stack: StackSpec) -> set[str]:
    names = (*stack.var_files, *stack.backend_files)
    return {posixpath.normpath(posixpath.join(stack.path, name)) for name in names}


def _within(paths: Iterable[str]) -> Callable[[str], bool]:
    prefixes = tuple("" if path == "." else f"{path}/" for path in paths)
    return lambda path: f"{path}/".startswith(prefixes)
