"""tflint, run in the sandbox."""

from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from iacportal.sandbox import Mount, Process, Sandbox
from iacportal.tf.masking.spellings import printable
from iacportal.tf.policy.findings import Finding
from iacportal.tools import ToolError, find_program

RULE = "tflint"
MAX_FINDINGS = 20

# Ours, not the repository's, which could name plugins to run. The rules that are switched off
# would repeat on every plan, or say what a risk rule says.
_CONFIG = """
config { call_module_type = "none" }
plugin "terraform" {
  enabled = true
  preset  = "recommended"
}
rule "terraform_required_version" { enabled = false }
rule "terraform_required_providers" { enabled = false }
rule "terraform_module_pinned_source" { enabled = false }
rule "terraform_module_version" { enabled = false }
"""


class _Rule(msgspec.Struct):
    name: str


class _Position(msgspec.Struct):
    line: int


class _Range(msgspec.Struct):
    filename: str
    start: _Position


class _Issue(msgspec.Struct):
    rule: _Rule
    message: str
    range: _Range


class _Report(msgspec.Struct):
    issues: list[_Issue]
    errors: list[object]


def lint_findings(
    *,
    sandbox: Sandbox,
    workdir: Path,
    root: str,
    scratch: Path,
    watch: Callable[[Process], int],
    keep_fds: Sequence[int] = (),
) -> list[Finding]:
    """Not being able to lint is a finding too: silence would read as a pass."""
    try:
        program = Mount(find_program("tflint"), "/iacportal/bin/tflint")
    except ToolError as error:
        return [Finding(RULE, "notice", "", f"The configuration was not linted. {error}")]
    config = Mount(scratch / "tflint.hcl", "/iacportal/tflint.hcl")
    config.source.write_text(_CONFIG)
    process = sandbox.start(
        [sandbox.path_of(program), "--format=json", f"--config={sandbox.path_of(config)}"],
        workdir=workdir,
        cwd=root,
        # Or it would look in the repository for a plugin to take the bundled one's place.
        env={"TFLINT_PLUGIN_DIR": "/nonexistent"},
        mounts=[program, config],
        record=scratch / "tflint",
        keep_fds=keep_fds,
    )
    watch(process)
    messages = _messages(process.stdout.read_bytes())
    return [Finding(RULE, "notice", "", printable(message)) for message in messages]


def _messages(output: bytes) -> list[str]:
    try:
        report = msgspec.json.decode(output, type=_Report)
    except msgspec.DecodeError:
        report = None
    if report is None or report.errors:
        return ["tflint cannot read this configuration. Run it yourself to see why."]
    messages = [
        f"{issue.range.filename}, line {issue.range.start.line}: "
        f"{issue.message.rstrip('.')} ({issue.rule.name})."
        for issue in report.issues[:MAX_FINDINGS]
    ]
    if len(report.issues) > MAX_FINDINGS:
        messages.append(f"{len(report.issues) - MAX_FINDINGS} more. Run tflint to see them.")
    return messages
