"""A unit as Terragrunt has evaluated it. Any of this can be secret: scrub what is shown."""

import posixpath
from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from iacportal.tf.errors import TfError
from iacportal.tf.terragrunt import sources

FORMAT_VERSION = 1
CONFIG_FILE = "terragrunt.hcl"
INPUT_PREFIX = "TF_VAR_"

HookKind = Literal["before_hook", "after_hook", "error_hook"]

_WHILE_PREPARING = {"terragrunt-read-config", "init-from-module", "init"}


class Hook(Struct):
    name: str
    commands: list[str]
    execute: list[str]
    working_dir: str | None = None
    condition: bool | None = field(default=None, name="if")
    kind: HookKind = "before_hook"

    @property
    def runs(self) -> bool:
        """While the folder is prepared. No hook runs later than that."""
        if self.kind == "error_hook":
            return False
        is_before_plan = self.kind == "before_hook" and "plan" in self.commands
        return is_before_plan or not _WHILE_PREPARING.isdisjoint(self.commands)


class ExtraArguments(Struct, omit_defaults=True):
    commands: list[str]
    arguments: list[str] | None = None
    env_vars: dict[str, str] | None = None


class TerraformBlock(Struct):
    source: str | None = None
    extra_arguments: dict[str, ExtraArguments] = {}
    before_hook: dict[str, Hook] = {}
    after_hook: dict[str, Hook] = {}
    error_hook: dict[str, Hook] = {}


class Dependency(Struct):
    config_path: str
    enabled: bool | None = None
    skip_outputs: bool | None = field(default=None, name="skip")
    mock_outputs: Any = None
    mock_outputs_allowed_terraform_commands: list[str] | None = None
    mock_outputs_merge_strategy_with_state: str | None = None
    mock_outputs_merge_with_state: bool | None = None


class Exclusion(Struct):
    condition: bool | None = field(default=None, name="if")
    actions: list[str] | None = None

    def covers(self, action: str) -> bool:
        actions = {action, "all", "all_except_output"}
        return bool(self.condition) and not actions.isdisjoint(self.actions or ())


class Config(Struct):
    """What `terragrunt render --json` prints, as far as the portal has a use for it."""

    terraform: TerraformBlock = field(default_factory=TerraformBlock)
    dependency: dict[str, Dependency] = {}
    remote_state: dict[str, Any] = {}
    generate: dict[str, dict[str, Any]] = {}
    inputs: dict[str, Any] = {}
    exclude: Exclusion = field(default_factory=Exclusion)
    prevent_destroy: bool = False
    download_dir: str = ""
    iam_role: str = ""
    engine: Any = None
    terraform_binary: str = ""
    terraform_version_constraint: str = ""
    terragrunt_version_constraint: str = ""

    @property
    def hooks(self) -> list[Hook]:
        block = self.terraform
        by_kind: dict[HookKind, dict[str, Hook]] = {
            "before_hook": block.before_hook,
            "after_hook": block.after_hook,
            "error_hook": block.error_hook,
        }
        return [
            msgspec.structs.replace(hook, kind=kind)
            for kind, hooks in by_kind.items()
            for hook in hooks.values()
            if hook.condition is not False
        ]


class Unit(Struct, kw_only=True):
    """It is sealed with the folder, so that an apply needs no Terragrunt."""

    format: int = FORMAT_VERSION
    # Paths in the repository: of the unit, and of the folder that Terragrunt has prepared.
    path: str
    folder: str
    # Where Terragrunt saw the repository's root.
    workspace: str
    config: Config
    # The outputs that Terragrunt was given, by the upstream's path.
    upstreams: dict[str, dict[str, Any]] = {}
    # `-backend-config` for `init`; `-var` and `-var-file` for whatever evaluates the code.
    backend_args: list[str] = []
    var_args: list[str] = []
    parallelism: dict[str, str] = {}
    # The flags and variables that the portal would not pass on, by name.
    refused: list[str] = []
    # By command: what Terragrunt adds to the engine's environment.
    env: dict[str, dict[str, str]] = {}
    secrets: list[str] = []
    secret_inputs: list[str] = []
    # Of a source that was fetched, before the unit's own files were laid over it.
    source_checksum: str | None = None

    @property
    def inputs(self) -> dict[str, str]:
        given = self.env["plan"].items()
        return {n.removeprefix(INPUT_PREFIX): v for n, v in given if n.startswith(INPUT_PREFIX)}

    @property
    def local_source(self) -> str | None:
        """The folder in the repository that holds its code, unless that is fetched."""
        source = self.config.terraform.source or "."
        return None if sources.is_remote(source) else self.in_repository(sources.local_path(source))

    def env_for(self, command: str, phase: str) -> Mapping[str, str]:
        """The portal's own commands, such as `state pull`, must reach the phase's backend."""
        if command == "apply":
            # The plan file holds the variables, and an engine may object to hearing them again.
            return {n: v for n, v in self.env["apply"].items() if not n.startswith(INPUT_PREFIX)}
        if command in ("init", "plan"):
            return self.env[command]
        own = self.env_for(phase, phase)
        return {**self.env["init"], **own, **self.env.get(command, {})}

    def path_of(self, dependency: Dependency) -> str | None:
        return self.in_repository(dependency.config_path)

    def in_repository(self, path: str) -> str | None:
        """For a path as the unit's configuration has it. None if it leads outside."""
        absolute = posixpath.join(self.workspace, self.path, path)
        relative = posixpath.relpath(absolute, self.workspace)
        return None if relative.split("/")[0] == ".." else relative


def parse_config(rendered: bytes) -> Config:
    """Hooks and `run_cmd` print to the same stream, before it."""
    try:
        last = rendered.strip().rpartition(b"\n")[2]
        document = msgspec.json.decode(last[last.find(b'{"dependencies":') :], type=dict)
        if block := document.get("terraform"):
            document["terraform"] = _without_nulls(block)
        return msgspec.convert(_without_nulls(document), Config)
    except msgspec.DecodeError:
        raise TfError(
            "What Terragrunt printed is not the configuration that the portal expects. Ask an "
            "administrator to run `iacportal tools install terragrunt` on the workers."
        ) from None


def parse_unit(content: bytes) -> Unit:
    try:
        unit = msgspec.json.decode(content, type=Unit)
    except msgspec.DecodeError:
        unit = None
    if unit is None or unit.format != FORMAT_VERSION:
        raise TfError("The record of the Terragrunt unit has an unknown format. Plan again.")
    return unit


def _without_nulls(block: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in block.items() if value is not None}
