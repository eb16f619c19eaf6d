"""The one exception on a host that cannot confine jobs: the demo's own code, as the demo runs it.

Only someone with a shell as the portal's user can change the demo's repositories. All else in a
spec can be set on a page, so whatever could bring in other code, or aim it elsewhere, is checked.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings

from apps.pipelines.spec import OperationTask, PlanTask, RehearsalTask, Spec, Variable

# Their roots only: a module's variables name the files that it writes.
_ROOTS = {"platform": r"live/\w+/\w+", "certificates": r"\.", "aws": r"live/\w+"}
# Without these, the AWS provider would look for the real AWS, and for the host's own role.
_MOTO = {"AWS_ENDPOINT_URL": r"http://127\.0\.0\.1:\d+", "AWS_EC2_METADATA_DISABLED": "true"}
_MOTO_KEYS = {"AWS_ACCESS_KEY_ID": r"[\w-]+", "AWS_SECRET_ACCESS_KEY": r"[\w-]+"}
# The others can put any provider, or any file to delete, into a state.
_OPERATIONS = ("import", "mv", "rm", "untaint", "restore", "push_rescued", "force_unlock")
_CLOUD_IN_SANDBOX = "/cloud"


def why_not_the_demos(spec: Spec, *, unconfined: bool) -> str:
    """Nothing, if the job is the demo's own."""
    return next(_differences(spec, unconfined), "")


def _differences(spec: Spec, unconfined: bool) -> Iterator[str]:
    stack, task = spec.stack, spec.task
    demo = Path(settings.DATA_DIR, "demo")
    # A local URL is stored with its links resolved.
    names = {str((demo / "repositories").resolve() / name): name for name in _ROOTS}
    if (name := names.get(spec.source.url)) is None:
        yield "this stack has another repository"
        return
    if spec.source.is_uploaded:
        yield "this code was uploaded"
    if not re.fullmatch(_ROOTS[name], stack.path):
        yield f"the demo has no stack in the folder {stack.path}"
    if stack.var_files or stack.backend_files:
        yield "the stack names var files or backend files"
    if stack.before_plan or stack.after_plan:
        yield "the stack has commands to run before or after a plan"
    if isinstance(task, RehearsalTask | OperationTask) and task.operation.kind not in _OPERATIONS:
        yield "this operation could bring another provider into the state"
    if isinstance(task, PlanTask | RehearsalTask) and task.basis.rego_sets:
        yield "a Rego policy applies to this stack, and Rego can read files and send requests"
    addresses = {
        "cloud": str(demo / "cloud") if unconfined else _CLOUD_IN_SANDBOX,
        "network_state": f"{settings.STATE_URL}/state/dev-network",
    }
    for variables in spec.variables.values():
        for variable in variables:
            if not _is_harmless(variable, addresses):
                yield f"the variable {variable.name} is not as the demo set it"
        if name == "aws" and _MOTO.keys() - {v.name for v in variables if v.kind == "env"}:
            yield "the stack does not point at the demo's stand-in for AWS"


def _is_harmless(variable: Variable, addresses: dict[str, str]) -> bool:
    if variable.kind == "terraform":
        # The demo's code uses any other only as text.
        return addresses.get(variable.name, variable.value) == variable.value
    pattern = (_MOTO | _MOTO_KEYS).get(variable.name) if variable.kind == "env" else None
    return bool(pattern and re.fullmatch(pattern, variable.value))
