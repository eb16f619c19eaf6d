from collections.abc import Sequence

from apps.core.errors import PortalError
from iacportal.git import GitError
from iacportal.sandbox import SandboxError, WorkdirError
from iacportal.tf.errors import TfError
from iacportal.tf.formats.events import Diagnostic
from iacportal.tools import ToolError


class JobCanceled(Exception):
    pass


class JobFailed(Exception):
    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = diagnostics


# Their messages are written for users, and name a cause and a fix.
EXPLAINED = (JobFailed, GitError, SandboxError, WorkdirError, TfError, ToolError, PortalError)
