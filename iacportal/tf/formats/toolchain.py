"""What a plan was made with. It is kept, so that the next plan can be compared with it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json, objects_in
from iacportal.tf.formats.plan import Plan, members

# These run their program while planning, before anybody has approved.
_PROGRAM_SOURCES = ("external", "shell_script")
_PROGRAM_RESOURCES = ("shell_script", "toolbox_external")
_REF = re.compile(r"[?&](?:ref|rev|tag|digest)=([^&]+)")


class Toolchain(Struct, frozen=True):
    """It holds no secrets: neither a module's source nor a program's command is kept."""

    engine: str = ""
    engine_version: str = ""
    providers: dict[str, str] = {}  # Source address to version.
    modules: dict[str, str] = {}  # "module.a.module.b" to its registry version or git ref.
    programs: list[str] = []


class Program(Struct, frozen=True):
    address: str  # In the configuration, so without instance keys.
    provisioner: str = ""  # Empty when the resource itself is the program.
    ordinal: int = 1

    @property
    def key(self) -> str:
        if not self.provisioner:
            return self.address
        return f"{self.address} {self.provisioner} {self.ordinal}"


def toolchain_of(
    plan: Plan,
    *,
    engine: str,
    engine_version: str,
    providers: Mapping[str, str],
    module_versions: Mapping[str, str],
) -> Toolchain:
    """`module_versions` is keyed like the engine's modules.json: "a.b" for a nested call."""
    modules = {}
    for address, call in module_calls(plan):
        key = ".".join(address.split(".")[1::2])
        if version := module_versions.get(key) or source_ref(str(call.get("source"))):
            modules[address] = version
    keys = sorted(program.key for program in programs(plan))
    return Toolchain(engine, engine_version, dict(providers), modules, keys)


def source_ref(source: str) -> str:
    """The tag, branch or commit that a module's source names, if any."""
    found = _REF.search(source)
    return found[1] if found else ""


def module_calls(plan: Plan) -> Iterator[tuple[str, dict[str, Json]]]:
    for prefix, module in plan.configured_modules():
        calls = members(module, "module_calls")
        for name in calls:
            yield f"{prefix}module.{name}", members(calls, name)


def configured_resources(plan: Plan) -> Iterator[tuple[str, dict[str, Json]]]:
    """Each resource and data block, with the address prefix of its module."""
    for prefix, module in plan.configured_modules():
        for block in objects_in(module.get("resources")):
            yield prefix, block


def programs(plan: Plan) -> Iterator[Program]:
    for prefix, block in configured_resources(plan):
        runners = _PROGRAM_RESOURCES if block.get("mode") == "managed" else _PROGRAM_SOURCES
        if block.get("type") in runners:
            yield Program(f"{prefix}{block.get('address')}")
        if "provisioners" in block:
            seen: Counter[str] = Counter()
            for provisioner in objects_in(block["provisioners"]):
                kind = str(provisioner.get("type"))
                seen[kind] += 1
                yield Program(f"{prefix}{block.get('address')}", kind, seen[kind])
