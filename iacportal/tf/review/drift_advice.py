"""HCL to paste in answer to drift. It is written from marked values, so it holds no secret."""

import re
from collections.abc import Iterator

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.masks import Sensitive
from iacportal.tf.masking.scrubber import Scrubber

SECRET = "var.secret_value"

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_SECRET_NOTE = f"# {SECRET} stands for a secret. Pass each as a sensitive variable."


def quoted(text: str) -> str:
    literal = jsontext.encode(text).decode().replace("${", "$${").replace("%{", "%%{")
    # JSON has two escapes that HCL lacks.
    longer = {r"\b": r"\u0008", r"\f": r"\u000c"}
    return re.sub(r"\\.", lambda escape: longer.get(escape[0], escape[0]), literal)


def keeping_hcl(kind: str, name: str, arguments: dict[str, Json], scrubber: Scrubber) -> str:
    """The arguments to set in a resource's block, for the code to say what is really there."""
    header = f"resource {quoted(kind)} {quoted(name)} {{"
    body = _indented(_body(arguments, scrubber))
    note = [_SECRET_NOTE] if any(SECRET in line for line in body) else []
    return "\n".join([*note, header, "  # Leave the other arguments as they are.", *body, "}"])


def ignoring_hcl(path: str, ignorable: str) -> str:
    note = "" if path == ignorable else " # All of it: the engine cannot name an item of a set."
    return f"lifecycle {{\n  ignore_changes = [{ignorable}]{note}\n}}"


def _body(arguments: dict[str, Json], scrubber: Scrubber) -> Iterator[str]:
    for name, value in arguments.items():
        # A plan carries no schema. A list of objects is nearly always a repeated block.
        if value and isinstance(value, list) and all(isinstance(item, dict) for item in value):
            for block in value:
                given = {key: item for key, item in block.items() if item not in (None, "", [], {})}
                yield f"{_key(name, scrubber)} {{"
                yield from _indented(_body(given, scrubber))
                yield "}"
        else:
            yield from _assignment(name, value, scrubber)


def _assignment(name: str, value: Json, scrubber: Scrubber) -> Iterator[str]:
    if value and isinstance(value, dict):
        yield f"{_key(name, scrubber)} = {{"
        for key, item in value.items():
            yield from _indented(_assignment(key, item, scrubber))
        yield "}"
    else:
        yield f"{_key(name, scrubber)} = {_literal(value, scrubber)}"


def _literal(value: Json, scrubber: Scrubber) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_literal(item, scrubber) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{_key(k, scrubber)} = {_literal(item, scrubber)}" for k, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, Sensitive) or scrubber.value(value) != value:
        return SECRET
    return quoted(value) if isinstance(value, str) else jsontext.encode(value).decode()


def _key(key: str, scrubber: Scrubber) -> str:
    shown = scrubber.text(key)
    # At the start of an object, a bare `for` begins an expression.
    return shown if _NAME.fullmatch(shown) and shown != "for" else quoted(shown)


def _indented(lines: Iterator[str]) -> list[str]:
    return [f"  {line}" for line in lines]
