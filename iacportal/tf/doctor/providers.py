"""The providers that a configuration needs, declared or implied, and its lock file."""

from collections.abc import Iterator

from msgspec import Struct

from iacportal.tf.doctor.blocks import Code, Placed
from iacportal.tf.doctor.facts import Facts
from iacportal.tf.doctor.tree import Tree
from iacportal.tools.errors import ToolError
from iacportal.tools.lockfile import LARGEST_LOCK_FILE, LOCK_FILE, Lock, parse_locks
from iacportal.tools.seeds import REGISTRY_HOSTS

_BUILT_IN = {"hashicorp/terraform", "terraform.io/builtin/terraform"}


class Provider(Struct):
    source: str
    place: Placed  # Its first mention.
    constraints: list[str] = []
    hosts: set[str] = set()  # Those that the configuration spells out.
    lock: Lock | None = None


class Providers(Struct):
    needed: list[Provider]
    has_lock_file: bool
    lock_error: str = ""


def read_providers(facts: Facts, tree: Tree) -> Providers:
    needed: dict[str, Provider] = {}
    for code in tree.all_code:
        for written, constraint, place in _mentions(code):
            source = _short(written)
            if source in _BUILT_IN:
                continue
            provider = needed.setdefault(source, Provider(source, place))
            provider.hosts.update(written.lower().split("/")[:-2])
            if constraint and constraint not in provider.constraints:
                provider.constraints.append(constraint)
    content = facts.lock_file
    if content is None:
        content = facts.folder.read(LOCK_FILE, LARGEST_LOCK_FILE)
    providers = Providers([needed[source] for source in sorted(needed)], bool(content))
    try:
        locks = parse_locks(content or b"")
    except ToolError as error:
        providers.lock_error = str(error)
        return providers
    own_host = REGISTRY_HOSTS.get(facts.engine.name, "") if facts.engine else ""
    # A lock file can serve both engines. The entry of the one in use comes last, and wins.
    for address in sorted(locks, key=lambda each: each.startswith(f"{own_host}/")):
        if _short(address) in needed:
            needed[_short(address)].lock = locks[address]
    return providers


def _mentions(code: Code) -> Iterator[tuple[str, str, Placed]]:
    """Source, constraint and place. A name that a module does not declare is HashiCorp's."""
    declared: dict[str, str] = {}
    for settings in code.of("terraform"):
        for block in settings.inner("required_providers"):
            for name, setting in block.settings.items():
                value = setting.value
                entry = value if isinstance(value, dict) else {"version": value}
                declared[name] = str(entry.get("source") or name)
                yield declared[name], str(entry.get("version") or ""), setting
    for block in code.of("provider"):
        yield declared.get(block.name, block.name), block.text("version"), block
    for block in code.of("resource", "data", "ephemeral"):
        chosen = block.settings.get("provider")
        name = chosen.source.strip('"${}') if chosen else block.name.partition("_")[0]
        if name := name.partition(".")[0]:
            yield declared.get(name, name), "", block


def _short(source: str) -> str:
    parts = source.lower().split("/")
    if len(parts) == 1:
        return f"hashicorp/{parts[0]}"
    return "/".join(parts[1:] if parts[0] in REGISTRY_HOSTS.values() else parts)
