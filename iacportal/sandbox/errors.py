class SandboxError(Exception):
    """A command cannot be confined or started. The message names the cause and the fix."""


class WorkdirError(Exception):
    """Something in a workdir, or in an archive of one, is unsafe or too large to use."""
