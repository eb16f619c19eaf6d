"""A plan as `show -json` prints it. It holds secrets in clear: show people a `Review` instead.

Reading is lenient, so that plans of any age can be reviewed. `evidence` is the strict check.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec import Raw, Struct, field, structs

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.documents import MAX_BYTES, PLAN, read_document
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.origin import Origin

INSTANCE_KEY = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')


class ValueChange(Struct, gc=False):
    actions: tuple[str, ...] = ()
    before: Json = None
    after: Json = None
    after_unknown: Json = None
    before_sensitive: Json = None
    after_sensitive: Json = None
    replace_paths: list[list[Json]] | None = None
    importing: dict[str, Json] | None = None


class ResourceChange(Struct, gc=False):
    change: ValueChange
    address: str = ""
    mode: str = "managed"
    type: str = ""
    name: str = ""
    module_address: str | None = None
    provider_name: str | None = None
    previous_address: str | None = None
    deposed: str | None = None
    action_reason: str | None = None
    index: Json = None

    def __post_init__(self) -> None:
        # The first engines to report drift gave only the parts of its address.
        self.address = self.address or instance_address(
            self.module_address or "", self.mode, self.type, self.name, self.index
        )

    @property
    def is_moved(self) -> bool:
        return bool(self.previous_address) and self.previous_address != self.address


class ShownResource(Struct, gc=False):
    address: str = ""
    mode: str = "managed"
    # Left undecoded: it repeats the changes, and few resources have anything marked in it.
    values: Raw = Raw(b"null")
    sensitive_values: Json = None
    tainted: bool = False
    depends_on: list[str] | None = None


class ShownModule(Struct):
    resources: list[ShownResource] | None = None
    child_modules: list["ShownModule"] | None = None

    def all_resources(self) -> Iterator[ShownResource]:
        yield from self.resources or ()
        for child in self.child_modules or ():
            yield from child.all_resources()


class Output(Struct):
    value: Json = None
    sensitive: bool = False


class ShownValues(Struct):
    outputs: dict[str, Output] | None = None
    root_module: ShownModule | None = None

    def resources(self) -> Iterator[ShownResource]:
        return self.root_module.all_resources() if self.root_module else iter(())


class ShownState(Struct):
    format_version: str | None = None
    values: ShownValues | None = None


class CheckAddress(Struct):
    to_display: str = ""


class CheckProblem(Struct):
    message: str = ""


class Check(Struct):
    address: CheckAddress = field(default_factory=CheckAddress)
    status: str = ""
    problems: list[CheckProblem] | None = None
    instances: list["Check"] | None = None


class Plan(Struct, dict=True):
    format_version: str = ""
    engine_version: str = field(default="", name="terraform_version")
    # None where the plan does not say, which the gate treats differently from a "no".
    stated_errored: bool | None = field(default=None, name="errored")
    applyable: bool | None = None
    complete: bool | None = None
    variables: dict[str, Json] | None = None
    resource_changes: list[ResourceChange] | None = None
    resource_drift: list[ResourceChange] | None = None
    output_changes: dict[str, ValueChange] | None = None
    deferred_changes: list[Json] | None = None
    action_invocations: list[Json] | None = None
    checks: list[Check] | None = None
    prior_state: ShownState | None = None
    planned_values: ShownValues | None = None
    configuration: dict[str, Json] | None = None

    @cached_property
    def origin(self) -> Origin:
        """Set by whoever ran the engine. It is no field, so that no document can claim one."""
        return Origin()

    def replaced(self, **fields: list[ResourceChange]) -> "Plan":
        """A copy with other changes or drift. `structs.replace` alone would lose the origin."""
        copy = structs.replace(self, **fields)
        copy.origin = self.origin
        return copy

    @property
    def errored(self) -> bool:
        return bool(self.stated_errored)

    def prior_resources(self) -> Iterator[ShownResource]:
        values = self.prior_state.values if self.prior_state else None
        return values.resources() if values else iter(())

    def configured_modules(self) -> Iterator[tuple[str, dict[str, Json]]]:
        """Each module's configuration with its address prefix: "", then "module.a." and so on."""
        pending = [("", members(self.configuration, "root_module"))]
        while pending:
            prefix, module = pending.pop()
            yield prefix, module
            for name, call in members(module, "module_calls").items():
                pending.append((f"{prefix}module.{name}.", members(call, "module")))


def members(parent: Json, key: str) -> dict[str, Json]:
    """The object at `key`, or an empty one if either is missing or of another type."""
    child = parent.get(key) if isinstance(parent, dict) else None
    return child if isinstance(child, dict) else {}


def without_keys(address: str) -> str:
    """The address in the configuration, which all of a resource's instances share."""
    return INSTANCE_KEY.sub("", address) if "[" in address else address


def instance_address(module: str, mode: str, kind: str, name: str, key: int | str | None) -> str:
    address = ".".join(filter(None, [module, "data" if mode == "data" else "", kind, name]))
    if key is None:
        return address
    literal = jsontext.encode(key).decode().replace("${", "$${").replace("%{", "%%{")
    return f"{address}[{literal}]"


def parse_plan(data: bytes) -> Plan:
    """A file that somebody supplied."""
    if len(data) > MAX_BYTES:
        raise TfError(
            f"The file is larger than the limit of {MAX_BYTES >> 20} MB. "
            "Split the stack into smaller ones."
        )
    return parse_engine_plan(data)


def parse_engine_plan(data: bytes) -> Plan:
    """What the engine has just printed. It repeats the state several times, so it has no limit."""
    return read_document(data, Plan, PLAN)
