"""In what the inputs of two plans differ. Values are never named, only what holds them."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from apps.plans.manifest import Manifest
from apps.stacks.permissions import Access

Kind = Literal["variable", "setting", "engine", "provider", "module", "policy", "upstream", "state"]

# By fingerprint of the gate: its kind, and the name for it if no single input accounts for it.
_WHOLES: dict[str, tuple[Kind, str]] = {
    "variables": ("variable", "The stack's variables"),
    "secrets": ("variable", "Secret environment variables"),
    "settings": ("setting", "The stack's settings"),
    "commands": ("setting", "Commands before or after a plan"),
    "documentation": ("setting", "Documentation patterns"),
    "upstreams": ("upstream", "Upstream stacks or their outputs"),
    "policy": ("policy", "Rules or exemptions"),
}
_UNKNOWN = "cannot be compared"


class Difference(NamedTuple):
    kind: Kind
    name: str
    # Such as "added", "removed", "changed", or the two versions.
    change: str


def differences(access: Access, old: Manifest, new: Manifest) -> list[Difference]:
    found = list(_single_inputs(access, old, new)) if old.inputs and new.inputs else []
    named = {each.kind for each in found}
    for name, _ in _changed(old.fingerprints, new.fingerprints):
        kind, label = _WHOLES.get(name, ("setting", name.capitalize()))
        if kind not in named:
            found.append(Difference(kind, label, "changed"))
    return [*found, *_versions(old, new)]


def unseen_code(old: Manifest, new: Manifest) -> list[Difference]:
    """Code from elsewhere that differs, or may. The diff of the repository does not have it."""
    if new.downloads is None:
        return [Difference("module", "Any remote module", _UNKNOWN)]
    found = []
    for key, checksum in new.downloads.items():
        kind, _, name = key.partition(":")
        before = "" if old.downloads is None else old.downloads.get(key)
        if checksum and checksum == before:
            continue
        if kind == "module":
            change = "has other code" if before and checksum else _UNKNOWN
            found.append(Difference("module", name, "is new" if before is None else change))
        elif before and old.toolchain.providers.get(name) == new.toolchain.providers.get(name):
            found.append(Difference("provider", name, "has the same version, but other checksums"))
    return found


def _single_inputs(access: Access, old: Manifest, new: Manifest) -> Iterator[Difference]:
    for key, change in _changed(old.inputs, new.inputs):
        kind, _, name = key.partition(":")
        if kind == "setting":
            yield Difference("setting", name, change)
        elif kind == "upstream":
            stack_id, _, output = name.partition(":")
            stack = access.stacks().filter(pk=stack_id).first()
            label = f"{stack.slug}.{output}" if stack else "An output of a stack you cannot see"
            yield Difference("upstream", label, change)
        else:
            yield Difference(
                "variable", name if kind == "terraform" else f"{name} ({kind})", change
            )


def _versions(old: Manifest, new: Manifest) -> Iterator[Difference]:
    pairs: list[tuple[Kind, Mapping[str, str], Mapping[str, str]]] = [
        ("engine", {old.engine: old.engine_version}, {new.engine: new.engine_version}),
        ("provider", old.toolchain.providers, new.toolchain.providers),
        ("module", old.toolchain.modules, new.toolchain.modules),
        ("state", {"serial": str(old.state.serial)}, {"serial": str(new.state.serial)}),
    ]
    for kind, before, after in pairs:
        for name, _ in _changed(before, after):
            yield Difference(kind, name, f"{before.get(name, 'none')} → {after.get(name, 'none')}")


def _changed(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name in sorted({name for name, _ in old.items() ^ new.items()}):
        yield name, "added" if name not in old else "changed" if name in new else "removed"
