"""JSON that keeps every digit. Store any type of this package with `encode` and `decode`."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TypeAlias, TypeVar

import msgspec

Json: TypeAlias = Any
T = TypeVar("T")

MAX_NESTING = 100
MAX_EMBEDDED_NESTING = 40

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_ANY_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_BRACES_TO_BRACKETS = bytes.maketrans(b"{}", b"[]")
_QUOTED = re.compile(rb'"[^"]*"')


def encode(value: object) -> bytes:
    return _ENCODER.encode(value)


def decode(data: bytes | msgspec.Raw, kind: type[T]) -> T:
    return msgspec.json.Decoder(kind, float_hook=Decimal).decode(data)


def decode_any(data: bytes | msgspec.Raw) -> Json:
    return _ANY_DECODER.decode(data)


def nests_deeper(data: bytes, limit: int) -> bool:
    """Whether valid JSON nests deeper than `limit`, found without walking it in Python."""
    skeleton = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    skeleton = skeleton.translate(_BRACES_TO_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    skeleton = _QUOTED.sub(b"", skeleton)
    for _ in range(limit):
        if not skeleton:
            break
        skeleton = skeleton.replace(b"[]", b"")
    return bool(skeleton)


def embedded_json(text: str) -> dict[str, Json] | list[Json] | None:
    """The object or array that a string holds, if it holds one."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        data = text.encode()
        document: dict[str, Json] | list[Json] = decode_any(data)
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return None if nests_deeper(data, MAX_EMBEDDED_NESTING) else document


def objects_in(items: Json) -> list[dict[str, Json]]:
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def leaf_texts(value: Json) -> Iterator[str]:
    """Every string and number in a value, as text."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)
        elif item is not None and not isinstance(item, bool):
            yield str(item)
