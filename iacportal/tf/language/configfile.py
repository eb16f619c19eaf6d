"""The top-level blocks of one configuration file, in either syntax, even if parts are broken."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.language import hcl
from iacportal.tf.language.hcl import Attribute, Block, Source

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
    "": {"terraform": 0, "variable": 1, "module": 1, "output": 1, "provider": 1}
    | {"resource": 2, "data": 2, "ephemeral": 2, "locals": 0, "check": 1}
    | {"action": 2, "import": 0, "language": 0, "run": 1, "mock_provider": 1},
    "check": {"data": 2},
    "language": {"compatible_with": 0},
    "run": {"module": 0},
    "terraform": {"backend": 1, "cloud": 0, "encryption": 0, "required_providers": 0},
    "resource": {"lifecycle": 0, "provisioner": 1},
}
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"(?P<is_key>\s*:)?')
# A plan asks about each file several times. Together, these bound the memory that is kept.
_KEPT_FILES, _LARGEST_KEPT = 128, 100_000


class ConfigFile(Struct, frozen=True):
    """Shared by all who read the same content, so no part of it may be changed."""

    blocks: list[Block]
    sensitive_literals: list[str]
    is_readable: bool


def read_config_file(name: str, data: bytes) -> ConfigFile:
    if len(data) > hcl.MAX_BYTES:
        raise TfError(
            f"{name} is larger than the limit of {hcl.MAX_BYTES >> 20} MB for a configuration "
            "file. Split it into several files."
        )
    read = _read_and_keep if len(data) <= _LARGEST_KEPT else _read
    return read(data, is_json=name.endswith(".json"))


def _read(data: bytes, *, is_json: bool) -> ConfigFile:
    text = data.decode("utf-8-sig", errors="replace")
    return _read_json(text) if is_json else _read_native(text)


_read_and_keep = lru_cache(_KEPT_FILES)(_read)


def read_var_file(name: str, data: bytes) -> list[Attribute]:
    """As many of a var file's assignments as can be read. The engine judges the rest."""
    text = data[: hcl.MAX_BYTES].decode("utf-8-sig", errors="replace")
    if not name.endswith(".json"):
        return Source(text.replace("\r", "\n") if _has_cr_lines(text) else text).body.attributes
    try:
        bodies = _objects(_json_document(text))
    except (ValueError, ArithmeticError, RecursionError):
        return []
    return [each for body in bodies for each in _json_block("values", [], body, 1).attributes]


def _has_cr_lines(text: str) -> bool:
    """To the engine such a file is one line, so its first comment hides all the rest."""
    lines = text.strip()
    return "\r" in lines and "\n" not in lines


def _read_native(text: str) -> ConfigFile:
    source = Source(text)
    if source.error_line is None and not _has_cr_lines(text):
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

    lines: list[int]  # Of each key.


def _json_document(text: str) -> Json:
    document: Json = json.loads(text, object_pairs_hook=_Members, parse_float=Decimal)
    _place_keys(document, _key_lines(text))
    return document


def _key_lines(text: str) -> Iterator[int]:
    """JSON readers keep no positions, but they keep the order of keys."""
    line, position = 1, 0
    for string in _JSON_STRING.finditer(text):
        if string["is_key"]:
            line += text.count("\n", position, string.start())
            position = string.start()
            yield line


def _place_keys(value: Json, lines: Iterator[int]) -> None:
    if isinstance(value, _Members):
        value.lines = []
        for _, item in value:
            value.lines.append(next(lines))
            _place_keys(item, lines)
    elif isinstance(value, list):
        for item in value:
            _place_keys(item, lines)


def _read_json(text: str) -> ConfigFile:
    try:
        document = _json_document(text)
        blocks = [
            block for body in _objects(document) for block in _json_block("", [], body, 1).blocks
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


def _json_block(kind: str, labels: list[str], body: _Members, line: int) -> Block:
    block = Block(kind, labels, line)
    nested = _JSON_BLOCKS.get(kind, {})
    for (name, value), key_line in zip(body, body.lines, strict=True):
        if name in nested:
            for inner_labels, inner, inner_line in _labelled(value, nested[name], key_line):
                block.blocks.append(_json_block(name, inner_labels, inner, inner_line))
        elif kind and name != "//":
            source = value if isinstance(value, str) else ""
            block.attributes.append(Attribute(name, key_line, source, _plain(value)))
    return block


def _labelled(value: Json, labels: int, line: int) -> Iterator[tuple[list[str], _Members, int]]:
    for body in _objects(value):
        if not labels:
            yield [], body, line
            continue
        for (label, inner), key_line in zip(body, body.lines, strict=True):
            for further, block, block_line in _labelled(inner, labels - 1, key_line):
                yield [label, *further], block, block_line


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
