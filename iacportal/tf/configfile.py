"""The top-level blocks of one configuration file, in either syntax, even if parts are broken."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal

from msgspec import Struct

from iacportal.tf import hcl, jsontext
from iacportal.tf.errors import TfError
from iacportal.tf.hcl import Attribute, Block, Source
from iacportal.tf.jsontext import Json

_TOP_LEVEL_BLOCK = re.compile(
    r"^(?=(?:terraform|locals)[ \t]*\{|(?:variable|module|resource|data|output|provider)[ \t]+\")",
    re.MULTILINE,
)
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
_GAP = r"(?:[ \t]|/\*[^*]{0,1000}\*/)*"
_SETTINGS_START = re.compile(rf"\bterraform{_GAP}\{{")
_SETTING_BLOCK = re.compile(rf'\b(?:backend\b{_GAP}"?([^"\s{{]+)"?|(cloud|encryption)){_GAP}\{{')
# The block types that are read from JSON, by their parent, with their number of labels.
_JSON_BLOCKS = {
    "": {"terraform": 0, "variable": 1, "module": 1},
    "terraform": {"backend": 1, "cloud": 0, "encryption": 0},
}


class ConfigFile(Struct):
    blocks: list[Block]
    sensitive_literals: list[str]
    is_readable: bool


def read_config_file(name: str, data: bytes) -> ConfigFile:
    if len(data) > hcl.MAX_BYTES:
        raise TfError(
            f"{name} is larger than the limit of {hcl.MAX_BYTES >> 20} MB for a configuration "
            "file. Split it into several files."
        )
    text = data.decode("utf-8-sig", errors="replace")
    return _read_json(text) if name.endswith(".json") else _read_native(text)


def _read_native(text: str) -> ConfigFile:
    source = Source(text)
    if source.error_line is None:
        return ConfigFile(source.body.blocks, source.sensitive_literals(), is_readable=True)
    # One error can swallow the rest of the file, so each block gets a chance of its own.
    file, line = ConfigFile([], [], is_readable=False), 1
    for piece in _TOP_LEVEL_BLOCK.split(text):
        source = Source(piece, line)
        file.blocks.extend(source.body.blocks)
        file.sensitive_literals.extend(source.sensitive_literals())
        line += piece.count("\n")
    parsed = {
        (inner.type, inner.line)
        for block in file.blocks
        if block.type == "terraform"
        for inner in block.blocks
    }
    missed = [each for each in _spotted_settings(text) if (each.type, each.line) not in parsed]
    file.blocks.append(Block("terraform", [], 1, blocks=missed))
    return file


def _spotted_settings(text: str) -> Iterator[Block]:
    """Whatever looks like a backend, cloud or encryption block: missing one is the worse error."""
    line = 1
    for piece in _TOP_LEVEL_BLOCK.split(_COMMENT_LINE.sub("", text)):
        settings = _SETTINGS_START.search(piece)
        for match in _SETTING_BLOCK.finditer(piece):
            at = line + piece.count("\n", 0, match.start())
            if match[1]:
                yield Block("backend", [match[1]], at)
            elif settings and settings.start() < match.start():
                yield Block(match[2], [], at)
        line += piece.count("\n")


class _Members(list[tuple[str, Json]]):
    """A JSON object with its repeated keys, each of which the engine reads as another block."""


def _read_json(text: str) -> ConfigFile:
    try:
        document = json.loads(text, object_pairs_hook=_Members, parse_float=Decimal)
        blocks = [
            block for body in _objects(document) for block in _json_block("", [], body, text).blocks
        ]
    except (ValueError, ArithmeticError, RecursionError):
        return ConfigFile([], [], is_readable=False)
    templates = (each for each in jsontext.leaf_texts(_plain(document)) if "sensitive" in each)
    literals = [
        literal
        for template in templates
        for literal in Source(f"value = <<END_\n{template}\nEND_").sensitive_literals()
    ]
    return ConfigFile(blocks, literals, is_readable=True)


def _json_block(kind: str, labels: list[str], body: _Members, text: str) -> Block:
    # JSON readers keep no positions; the first mention of the name is nearly always the block.
    line = text.count("\n", 0, max(text.find(f'"{labels[-1] if labels else kind}"'), 0)) + 1
    block = Block(kind, labels, line)
    nested = _JSON_BLOCKS.get(kind, {})
    for name, value in body:
        if name in nested:
            for inner_labels, inner in _labelled(value, nested[name]):
                block.blocks.append(_json_block(name, inner_labels, inner, text))
        elif kind and name != "//":
            source = value if isinstance(value, str) else ""
            block.attributes.append(Attribute(name, line, source, _plain(value)))
    return block


def _labelled(value: Json, labels: int) -> Iterator[tuple[list[str], _Members]]:
    for body in _objects(value):
        if not labels:
            yield [], body
            continue
        for label, inner in body:
            yield from (([label], each) for each in _objects(inner))


def _objects(value: Json) -> list[_Members]:
    """Wherever an object may stand, so may an array of them."""
    if isinstance(value, _Members):
        return [value]
    return [each for each in value if isinstance(each, _Members)] if isinstance(value, list) else []


def _plain(value: Json, depth: int = 0) -> Json:
    if depth > jsontext.MAX_NESTING:
        return None
    if isinstance(value, _Members):
        return {key: _plain(item, depth + 1) for key, item in value}
    return [_plain(item, depth + 1) for item in value] if isinstance(value, list) else value
