"""An organisation's own Rego, evaluated by conftest in the sandbox.

Conftest passes a plan when it finds nothing to ask, so anything short of a clear verdict blocks.
"""

import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

import msgspec

from iacportal.sandbox import Mount, Process, Sandbox, SandboxError, Workdir
from iacportal.tf.errors import TfError
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.spellings import printable
from iacportal.tf.policy.findings import Finding, Level
from iacportal.tools import ToolError, find_program

ERROR_RULE = "policy-error"
MAX_FILES = 200
MAX_BYTES = 1_000_000
SUFFIXES = (".rego", ".json", ".yaml", ".yml")

_TIME_LIMIT_SECONDS = 300
_PLACE = re.compile(r"[\w./-]+\.rego:\d+")
# Conftest counts a rule that is not a set as passed, whatever its value.
_NOT_A_SET = re.compile(
    r"^(?:default\s+)?((?:deny|violation|warn)(?:_\w+)?)(?:\s+if\b|\s*:?=)", re.MULTILINE
)
_ARGUMENTS = (
    "test",
    "plan.json",
    "--policy=policy",
    "--data=policy",
    "--output=json",
    "--no-color",
    "--all-namespaces",
    # Otherwise a rule whose built-in fails counts as passed.
    "--show-builtin-errors",
)


class _Message(msgspec.Struct):
    msg: str
    metadata: dict[str, Json] = {}


class _Verdict(msgspec.Struct):
    namespace: str
    successes: int = 0
    failures: list[_Message] = []
    warnings: list[_Message] = []
    exceptions: list[_Message] = []


def rule_id(set_name: str) -> str:
    return f"rego:{set_name}"


def check_policy_files(files: Mapping[str, str]) -> None:
    for name in files:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not name.isprintable() or len(name) > 200:
            raise TfError(f"{name[:80]!r} cannot name a policy file.")
        if path.suffix not in SUFFIXES:
            raise TfError(f"{name} is neither Rego (.rego) nor data (.json, .yaml).")
    if not any(name.endswith(".rego") for name in files):
        raise TfError("A policy needs at least one .rego file.")
    _check_size(len(files), sum(len(text.encode()) for text in files.values()))


def read_policy_folder(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        raise TfError(f"There is no policy folder {folder}.")
    paths = sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES and path.is_file())
    _check_size(len(paths), sum(path.stat().st_size for path in paths))
    files = {
        str(path.relative_to(folder)): policy_text(path.name, path.read_bytes()) for path in paths
    }
    check_policy_files(files)
    return files


def policy_text(name: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise TfError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def rego_findings(
    plan_json: bytes,
    files: Mapping[str, str],
    *,
    name: str,
    deny_level: Level,
    sandbox: Sandbox,
    scratch: Path,
    watch: Callable[[Process], int] | None = None,
) -> list[Finding]:
    """The policy sees real values, so scrub the findings before showing them."""
    try:
        _require_sets(files)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            verdicts = _evaluate(plan_json, files, sandbox, Path(folder), watch or _wait)
    except (TfError, ToolError, SandboxError) as error:
        message = f"The policy {name} could not be evaluated, so it blocks. {error}"
        return [Finding(ERROR_RULE, "block", "", message)]
    return [
        *(_finding(name, deny_level, each) for verdict in verdicts for each in verdict.failures),
        *(_finding(name, "notice", each) for verdict in verdicts for each in verdict.warnings),
    ]


def _require_sets(files: Mapping[str, str]) -> None:
    for name, text in files.items():
        if name.endswith(".rego") and (found := _NOT_A_SET.search(text)):
            raise TfError(f"In {name}, write `{found[1]} contains msg if …`: no other form counts.")


def _evaluate(
    plan_json: bytes,
    files: Mapping[str, str],
    sandbox: Sandbox,
    folder: Path,
    watch: Callable[[Process], int],
) -> list[_Verdict]:
    conftest = Mount(find_program("conftest"), "/iacportal/bin/conftest")
    (folder / "work").mkdir()
    workdir = Workdir(folder / "work")
    workdir.write("plan.json", plan_json)
    for file, text in files.items():
        workdir.write(f"policy/{file}", text.encode())
    process = sandbox.start(
        [sandbox.path_of(conftest), *_ARGUMENTS],
        workdir=workdir.path,
        mounts=[conftest],
        record=folder / "record",
    )
    exit_code = watch(process)
    try:
        verdicts = msgspec.json.decode(process.stdout.read_bytes(), type=list[_Verdict])
    except msgspec.DecodeError:
        raise TfError(_complaint(process, exit_code)) from None
    if exit_code != any(verdict.failures for verdict in verdicts):
        raise TfError(_complaint(process, exit_code))
    if not any(
        each.successes or each.failures or each.warnings or each.exceptions
        for each in verdicts
        if each.namespace == "main"
    ):
        raise TfError("It has no `deny`, `violation` or `warn` rule in `package main`. Add one.")
    return verdicts


def _complaint(process: Process, exit_code: int) -> str:
    said = " ".join(printable(process.stderr.read_text(errors="replace")).split())
    if "eval_" in said or "built-in error" in said:
        # Such an error quotes the value that it stumbled on, whole or in part.
        place = _PLACE.search(said)
        return f"A built-in function failed{f' at {place[0]}' if place else ''}. Correct the rule."
    said = said.removeprefix("Error: running test: ")[:1000]
    return f"Correct it, as conftest says: {said}" if said else f"Conftest exited with {exit_code}."


def _finding(set_name: str, level: Level, message: _Message) -> Finding:
    address = message.metadata.get("address")
    address = address if isinstance(address, str) else ""
    return Finding(rule_id(set_name), level, printable(address), printable(message.msg))


def _check_size(count: int, size: int) -> None:
    if count > MAX_FILES or size > MAX_BYTES:
        raise TfError(f"A policy has at most {MAX_FILES} files and {MAX_BYTES:,} bytes.")


def _wait(process: Process) -> int:
    if (exit_code := process.wait(_TIME_LIMIT_SECONDS)) is None:
        process.kill()
        process.wait()
        raise TfError(f"It ran for more than {_TIME_LIMIT_SECONDS} s. Simplify it.")
    return exit_code
