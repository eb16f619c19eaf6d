"""An output's value, spelled as the engines' `output` command spells it.

A type is as a state has it, such as `["list", "string"]`. One that does not fit is passed over.
"""

from decimal import Decimal

import msgspec

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json

_STEP = "  "
_COLLECTIONS = ("list", "set", "map")
_ESCAPES = {
    char: f"\\{letter}" for char, letter in zip('\a\b\f\r\t\v"\\', 'abfrtv"\\', strict=True)
}
# Go's encoder makes JSON safe to put in a page.
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in map(ord, "<>&\u2028\u2029")}


def as_json(value: Json, indent: int = -1) -> str:
    encoded = jsontext.encode(_without_exponents(value))
    return msgspec.json.format(encoded, indent=indent).decode().translate(_JSON_ESCAPES)


def as_hcl(value: Json, kind: Json = None, margin: str = "") -> str:
    name, inner = _parts(kind)
    if value is None:
        if name in _COLLECTIONS:
            return f"to{name}(null) /* of {_type_name(inner)} */"
        if name in ("string", "number", "bool"):
            return f"to{name}(null)"
        return f"null /* {name} */" if name in ("object", "tuple") else "null"
    if isinstance(value, str):
        return _heredoc(value, margin) if "\n" in value else _quoted(value)
    if not isinstance(value, list | dict):
        return as_json(value)
    deeper = margin + _STEP
    if isinstance(value, dict):
        kinds = inner if name == "object" and isinstance(inner, dict) else {}
        shared = inner if name == "map" else None
        lines = [
            f"{as_hcl(key, None, deeper)} = {as_hcl(item, kinds.get(key, shared), deeper)}"
            for key, item in sorted(value.items())
        ]
        opening, closing = "{}"
    else:
        kinds = dict(enumerate(inner)) if name == "tuple" and isinstance(inner, list) else {}
        shared = inner if name in _COLLECTIONS else None
        lines = [f"{as_hcl(item, kinds.get(at, shared), deeper)}," for at, item in enumerate(value)]
        opening, closing = "[]"
    body = "".join(f"\n{deeper}{line}" for line in lines) + (f"\n{margin}" if lines else "")
    text = f"{opening}{body}{closing}"
    return f"to{name}({text})" if name in _COLLECTIONS else text


def _parts(kind: Json) -> tuple[Json, Json]:
    return (kind[0], kind[1]) if isinstance(kind, list) and len(kind) > 1 else (kind, None)


def _type_name(kind: Json) -> str:
    name, inner = _parts(kind)
    return f"{name} of {_type_name(inner)}" if name in _COLLECTIONS else str(name)


def _heredoc(text: str, margin: str) -> str:
    lines, end = text.split("\n"), "EOT"
    while any(line.strip() == end for line in lines):
        end += "_"
    opening = f"<<-{end}" if margin else f"<<{end}"
    return f"\n{margin}".join([opening, *lines, end])


def _quoted(text: str) -> str:
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(char: str) -> str:
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    if (code := ord(char)) < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def _without_exponents(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_exponents(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_exponents(item) for item in value]
    return msgspec.Raw(f"{value:f}".encode()) if isinstance(value, Decimal) else value
