"""Reading the engine's JSON documents, and naming a file that turns out to be something else."""

import json
import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext

T = TypeVar("T")

MAX_BYTES = 256 * 1024 * 1024

PLAN = "a plan in JSON form"
STATE = "a state file"
SHOWN_STATE = "a state as `show -json` prints it"

_FIXES = {
    PLAN: "Use the output of `tofu show -json PLANFILE` or `terraform show -json PLANFILE`.",
    STATE: "Use the output of `tofu state pull` or `terraform state pull`.",
    SHOWN_STATE: "Use the output of `tofu show -json` or `terraform show -json`.",
}
# The first kind with one of its keys at the top level names the document.
_TELLTALE_KEYS = {
    "a file under OpenTofu's own encryption": {"encrypted_data"},
    PLAN: {"resource_changes", "planned_values", "output_changes", "resource_drift"},
    "the engine's `-json` event stream": {"@level", "@message"},
    "the backend record from a .terraform folder": {"backend"},
    STATE: {"lineage", "serial"},
    "the result of `validate -json`": {"valid"},
    "a provider schema": {"provider_schemas"},
    SHOWN_STATE: {"values", "format_version"},
}
_OBJECT_START = re.compile(rb'\{\s*"')
# What comes before an object that is only a part of another.
_INSIDE = re.compile(rb'(":|[\[,])\s*\Z')
_MAX_OBJECTS_TRIED = 200
# The decoder counts from 1.
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_NEXT_DOCUMENT = re.compile(rb'[\s,]*+(?=\{\s*")')
_DOCUMENT_BELOW = re.compile(rb'\n[ \t]*+(?=\{\s*")')
_LINE_END = re.compile(rb"[ \t\r]*+\n")
_BLANK = re.compile(rb"\s*+")


def read_document(data: bytes, kind: type[T], expected: str) -> T:
    """Decode a document of the `expected` sort, within the limit on nesting."""
    if data.startswith(b"PK\x03\x04"):
        raise wrong_document("a binary plan file or another zip archive", expected)
    try:
        data = as_utf8(data)
        found = _sort_of(_top_level(data))
        if found != expected:
            raise wrong_document(found, expected)
        if jsontext.nests_deeper(data, jsontext.MAX_NESTING):
            raise _too_deep()
        return jsontext.decode(data, kind)
    except RecursionError:
        raise _too_deep() from None
    except (msgspec.ValidationError, ArithmeticError) as error:
        raise wrong_document(f"JSON of another shape ({error})", expected) from None
    except ValueError as error:
        found = _sort_of_wrapped(data, expected) or _sort_of_unreadable(data, error)
        raise wrong_document(found, expected) from None


def wrong_document(found: str, expected: str) -> TfError:
    return TfError(f"This is {found}, not {expected}. {_FIXES[expected]}")


def as_utf8(data: bytes) -> bytes:
    # PowerShell's `>` writes UTF-16, and some editors add a byte order mark.
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding).encode()


def _top_level(data: bytes) -> dict[str, msgspec.Raw]:
    try:
        return jsontext.decode(data, dict[str, msgspec.Raw])
    except msgspec.ValidationError:
        # The timestamp that starts a log's line passes for a number, unless all is read.
        jsontext.decode(data, msgspec.Raw)
        raise


def _sort_of(top_level: dict[str, msgspec.Raw]) -> str:
    matches = (sort for sort, keys in _TELLTALE_KEYS.items() if keys & top_level.keys())
    return next(matches, "some other JSON document")


def _sort_of_unreadable(data: bytes, error: ValueError) -> str:
    start = data[:4096].lstrip()
    if not start:
        return "an empty file"
    if not start.startswith(b"{"):
        return "text or binary data that is not JSON"
    if b'"@level"' in start:
        return "the engine's `-json` event stream"
    if trailing := _TRAILING.search(str(error)):
        return _sort_of_surrounded(data, start=0, end=len(data[: int(trailing[1]) - 1].rstrip()))
    if "truncated" in str(error):
        return "JSON that is cut off before its end"
    return f"broken JSON ({error})"


def _sort_of_wrapped(data: bytes, expected: str) -> str:
    """For the expected document among a log's lines, or in a code fence. Empty if there is none."""
    spans = [(start, end) for start, end, sort in _objects(data) if sort == expected]
    if not spans:
        return ""
    (start, end), *others = spans
    first = data[start:end].translate(None, b" \t\r\n")
    for other_start, other_end in others:
        # A wrapper may repeat the same one in a line of its own words.
        if data[other_start:other_end].translate(None, b" \t\r\n") != first:
            return _several(data, second=other_start)
    return _sort_of_surrounded(data, start=start, end=end)


def _objects(data: bytes) -> Iterator[tuple[int, int, str]]:
    """The start, end and sort of each whole JSON object in a text."""
    view, position = memoryview(data), 0
    decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    for _ in range(_MAX_OBJECTS_TRIED):
        if not (opening := _OBJECT_START.search(data, position)):
            return
        start, position = opening.span()
        if _INSIDE.search(data, max(start - 256, 0), start):
            continue
        try:
            end = start + _length_of_first(view[start:])
            members = decode(view[start:end])
        except (ValueError, RecursionError) as error:
            if "truncated" in str(error):
                return  # All that follows is a part of what was cut off.
            continue
        position = data.rindex(b"}", start, end) + 1
        yield start, position, _sort_of(members)


def _length_of_first(text: memoryview) -> int:
    """Of the JSON value that a text starts with, and the blanks after it."""
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        if trailing := _TRAILING.search(str(error)):
            return int(trailing[1]) - 1
        raise
    return len(text)


def _sort_of_surrounded(data: bytes, *, start: int, end: int) -> str:
    """For a whole document from `start` to `end`, with more before or after it."""
    # Advice to cut here would lose a plan without a word.
    if another := _NEXT_DOCUMENT.match(data, end) or _DOCUMENT_BELOW.search(data, end):
        return _several(data, second=another.end())
    cuts = []
    # The end comes first, since cutting there moves nothing that is named after it.
    if not _BLANK.fullmatch(data, end):
        line, before = _place(data, end)
        place = "" if _LINE_END.match(data, end) else f"character {len(before)} of "
        cuts.append(f"all after {place}line {line}")
    if not _BLANK.fullmatch(data, 0, start):
        line, before = _place(data, start)
        place = f"character {len(before) + 1} of " if before.strip() else ""
        cuts.append(f"all before {place}line {line}")
    return f"JSON among other text (remove {', then '.join(cuts)})"


def _several(data: bytes, *, second: int) -> str:
    line, _ = _place(data, second)
    return (
        f"several JSON documents (the second starts on line {line}; save each in a file of its own)"
    )


def _place(data: bytes, position: int) -> tuple[int, str]:
    """The line's number, and its text so far."""
    before = data[data.rfind(b"\n", 0, position) + 1 : position]
    return data.count(b"\n", 0, position) + 1, before.decode(errors="replace")


def _too_deep() -> TfError:
    return TfError(
        f"The file nests deeper than the limit of {jsontext.MAX_NESTING} levels. "
        "Flatten the value that nests so deeply."
    )
