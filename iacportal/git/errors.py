class GitError(Exception):
    """The message names the cause and the fix, and never holds a credential."""


class GitCanceled(GitError):
    """The caller asked to stop, and git has been stopped."""


class GitFailed(GitError):
    """Git failed for no reason that is known, so the cache is suspect."""


class RefMissing(GitError):
    """The repository answered, but has no such branch, tag or commit."""
