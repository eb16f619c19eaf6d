"""`terraform.workspace` in a stack's code."""

import posixpath
from collections.abc import Iterator

from apps.pipelines.steps.code_files import as_shown, code_files
from apps.pipelines.steps.root import RootModule
from iacportal.tf.language.workspace_name import reads_workspace, with_workspace
from iacportal.tf.policy.findings import Finding

_PARTIAL = ".iacportal-workspace"


def name_workspace(root: RootModule) -> None:
    """For state that the portal keeps. Call it again once `init` has installed the modules."""
    if (workspace := root.stack.workspace) == "default":
        return
    workdir = root.workdir
    for folder, files in code_files(root):
        for name, content in files.items():
            if (named := with_workspace(name, content, workspace)) != content:
                # In one step, since the linter is reading these files.
                partial = posixpath.join(folder, _PARTIAL)
                workdir.write(partial, named)
                workdir.resolve(partial).replace(workdir.resolve(folder) / name)


def workspace_findings(root: RootModule) -> list[Finding]:
    """After `init`. A `cloud` block that names its workspace gives the code that name."""
    if root.stack.workspace != "default" or not (file := next(_readers(root), "")):
        return []
    if not root.keeps_state_in_portal and root.declared_backend == "cloud":
        return []
    message = (
        f'{file} reads terraform.workspace, which is "default" for this stack. If the code takes '
        "its environment from it, have an administrator set the workspace in the stack's settings, "
        "and plan again."
    )
    return [Finding("default-workspace", "notice", "", message)]


def _readers(root: RootModule) -> Iterator[str]:
    for folder, files in code_files(root):
        for name, content in files.items():
            if reads_workspace(name, content):
                yield as_shown(root, folder, name)
