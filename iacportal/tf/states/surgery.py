"""State operations: what they may name, what they changed, and the code that would do the same."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.documents import STATE, read_document
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import instance_address
from iacportal.tf.formats.state import parse_state
from iacportal.tf.language.varfiles import Assignment, render_tfvars

MAX_LENGTH = 1000

_NAME = r"[^\W\d][\w-]*"
_KEY = r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]'
_MODULE = rf"module\.{_NAME}(?:{_KEY})?"
_RESOURCE = rf"(?!module\.|data\.){_NAME}\.{_NAME}(?:{_KEY})?"
_MANAGED = re.compile(rf"(?:{_MODULE}\.)*{_RESOURCE}")
_ADDRESS = re.compile(rf"(?:{_MODULE}\.)*(?:{_MODULE}|(?:data\.)?{_RESOURCE})")
_PROVIDER = re.compile(r"(?:\w[\w.-]*(?::\d+)?/[\w-]+|\w[\w-]*)/\w[\w-]*")
_KEEP_THE_OBJECT = "  lifecycle {\n    destroy = false\n  }\n"


class Effect(Struct, frozen=True):
    address: str
    change: str  # "added", "removed", "moved" or "changed"
    detail: str = ""


class _Resource(Struct):
    type: str
    name: str
    mode: str = "managed"
    module: str = ""
    provider: str = ""
    instances: list[dict[str, Json]] = []


class _Contents(Struct):
    outputs: dict[str, Json] = {}
    resources: list[_Resource] = []


def clean_address(text: str) -> str:
    """A resource, one of its instances, or a module."""
    return _matching(_ADDRESS, text, 'an address like aws_instance.web["a"] or module.network')


def clean_instance_address(text: str) -> str:
    return _matching(_MANAGED, text, 'the address of one resource, like aws_instance.web["a"]')


def clean_provider(text: str) -> str:
    return _matching(_PROVIDER, text, "a provider like registry.opentofu.org/hashicorp/aws")


def contents_of(state: bytes) -> dict[tuple[str, str], Json]:
    """What a state holds, by address and deposed key, whichever engine wrote it and when."""
    read = read_document(state, _Contents, STATE) if state else _Contents()
    contents = {(f"output.{name}", ""): output for name, output in read.outputs.items()}
    for each in read.resources:
        for stored in each.instances:
            key = stored.get("index_key")
            address = instance_address(each.module, each.mode, each.type, each.name, key)
            filled = {name: value for name, value in stored.items() if value not in (None, [], 0)}
            contents[address, str(stored.get("deposed", ""))] = [each.provider, filled]
    return contents


def canonical(state: bytes) -> bytes:
    return jsontext.encode(sorted(contents_of(state).items()))


def effects_between(before: bytes, after: bytes, *, move: tuple[str, str] | None) -> list[Effect]:
    """Addresses only: no value of either state is in the result."""
    old, new = contents_of(before), contents_of(after)
    instances = [parse_state(state).instances() if state else [] for state in (before, after)]
    providers = [{each.address: each.provider for each in side} for side in instances]
    tainted = [{each.address for each in side if each.status == "tainted"} for side in instances]
    taints = dict.fromkeys(tainted[0] - tainted[1], "no longer tainted")
    taints |= dict.fromkeys(tainted[1] - tainted[0], "now tainted")
    added = new.keys() - old.keys()
    effects = []
    for address, deposed in sorted(old):
        detail = "deposed object" if deposed else ""
        if (address, deposed) in new:
            was, now = (each.get(address) for each in providers)
            if old[address, deposed] != new[address, deposed]:
                detail = f"{was} → {now}" if was != now else detail or taints.get(address, "")
                effects.append(Effect(address, "changed", detail))
        elif move and (target := (move[1] + address.removeprefix(move[0]), deposed)) in added:
            added.remove(target)
            effects.append(Effect(address, "moved", f"to {target[0]}"))
        else:
            effects.append(Effect(address, "removed", detail))
    return effects + [Effect(address, "added") for address, _ in sorted(added)]


def import_block(address: str, identifier: str) -> str:
    return (
        f"import {{\n  to = {address}\n  {render_tfvars([Assignment('id', identifier, False)])}}}\n"
    )


def moved_block(source: str, destination: str) -> str:
    return f"moved {{\n  from = {source}\n  to   = {destination}\n}}\n"


def removed_blocks(addresses: Sequence[str]) -> str:
    return "\n".join(_removed_blocks(addresses))


def _removed_blocks(addresses: Sequence[str]) -> Iterator[str]:
    for address in addresses:
        # The block cannot name one instance, nor a data source.
        if "[" not in address and "data" not in address.split(".")[::2]:
            yield f"removed {{\n  from = {address}\n\n{_KEEP_THE_OBJECT}}}\n"


def _matching(pattern: re.Pattern[str], text: str, wanted: str) -> str:
    text = text.strip()
    if not text:
        raise TfError(f"Give {wanted}.")
    if len(text) > MAX_LENGTH:
        raise TfError(f"That is longer than the limit of {MAX_LENGTH:,} characters.")
    if not (text.isprintable() and pattern.fullmatch(text)):
        raise TfError(f"{text[:80]!r} is not {wanted}.")
    return text
