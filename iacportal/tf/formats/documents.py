"""Reading the engine's JSON documents, and naming a file that turns out to be something else."""

import json
import re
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
# Such as a code fence, or the command line that a CI wrapper echoes.
_TEXT_ABOVE = re.compile(rb'(?!\s*+\[?\s*+\{)[^{]{1,4096}\n(?=\{\s*")')
# The decoder counts from 1.
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_NEXT_DOCUMENT = re.compile(rb'[\s,]*+(?=\{\s*")')
_DOCUMENT_BELOW = re.compile(rb'\n[ \t]*+(?=\{\s*")')
_LINE_END = re.compile(rb"[ \t\r]*+\n")


def read_document(data: bytes, kind: type[T], expected: str) -> T:
    """Decode a document of the `expected` sort, within the limit on nesting."""
    if data.startswith(b"PK\x03\x04"):
        raise wrong_document("a binary plan file or another zip archive", expected)
    try:
        data = as_utf8(data)
        if above := _TEXT_ABOVE.match(data):
            line = above[0].count(b"\n") + 1
            raise wrong_document(f"JSON below other text (remove all before line {line})", expected)
        found = _sort_of(jsontext.decode(data, dict[str, msgspec.Raw]))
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
        raise wrong_document(_sort_of_unreadable(data, error), expected) from None


def wrong_document(found: str, expected: str) -> TfError:
    return TfError(f"This is {found}, not {expected}. {_FIXES[expected]}")


def as_utf8(data: bytes) -> bytes:
    # PowerShell's `>` writes UTF-16, and some editors add a byte order mark.
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding).encode()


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
        return _sort_of_followed(data, end=len(data[: int(trailing[1]) - 1].rstrip()))
    if "truncated" in str(error):
        return "JSON that is cut off before its end"
    return f"broken JSON ({error})"


def _sort_of_followed(data: bytes, *, end: int) -> str:
    """For a whole document that stops at `end`, and has more after it."""
    # Advice to cut here would lose a plan without a word.
    if another := _NEXT_DOCUMENT.match(data, end) or _DOCUMENT_BELOW.search(data, end):
        line = data.count(b"\n", 0, another.end()) + 1
        return (
            f"several JSON documents (the second starts on line {line}; "
            "save each in a file of its own)"
        )
    line = data.count(b"\n", 0, end) + 1
    if _LINE_END.match(data, end):
        return f"JSON above other text (remove all after line {line})"
    column = len(data[data.rfind(b"\n", 0, end) + 1 : end].decode(errors="replace"))
    return f"JSON before other text (remove all after character {column} of line {line})"


def _too_deep() -> TfError:
    return TfError(
        f"The file nests deeper than the limit of {jsontext.MAX_NESTING} levels. "
        "Flatten the value that nests so deeply."
    )
