"""Which stacks a change between two commits affects, read from git without running anything."""

from apps.pipelines.steps.watched_files import documentation_patterns, watched_files
from apps.pipelines.worker.specs import stack_spec, variable_specs
from apps.stacks.effective import effective_variables
from apps.stacks.models import Stack
from iacportal import git
from iacportal.tf.language.reads import Files

# How hosts write the commit of a branch that does not exist.
_NO_COMMIT = "0" * 40


class Comparer:
    """Remembers what it has read, since stacks share modules and commits share most files."""

    def __init__(self, remote: git.Remote) -> None:
        self.remote = remote
        self._files = Files(remote)
        self._gone = {_NO_COMMIT}

    def affects(self, stack: Stack, before: str, after: str) -> bool:
        """Also true if there is no telling, because a force push has taken `before` away."""
        if before == after:
            return False
        if self.is_gone(before):
            return True
        old, new = self.remote.tree(before), self.remote.tree(after)
        spec = stack_spec(stack)
        # What differs even if the code reads no document needs no reading of the code.
        unread = git.Documentation(documentation_patterns(spec))
        if old.watch([stack.path], unread) != new.watch([stack.path], unread):
            return True
        variables = variable_specs(effective_variables(stack), "plan")
        # To drop a path, a change must touch one that stays. But some documents are only known
        # to be read while they exist, so `before` has its say on those.
        for commit in (after, before):
            paths, documentation = watched_files(self._files, commit, spec, variables)
            if old.watch(paths) == new.watch(paths):
                return False
            if old.watch(paths, documentation) != new.watch(paths, documentation):
                return True
        return False

    def is_gone(self, commit: str) -> bool:
        if commit not in self._gone:
            try:
                self.remote.tree(commit)
            except git.RefMissing:
                self._gone.add(commit)
        return commit in self._gone
