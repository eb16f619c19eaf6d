"""HCL to paste in answer to drift. It is written from marked values, so it holds no secret."""

import re
from collections.abc import Iterator

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.provider_schema import Block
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


def keeping_hcl(
    kind: str, name: str, arguments: dict[str, Json], schema: Block, scrubber: Scrubber
) -> str:
    """The arguments to set in a resource's block, for the code to say what is really there."""
    header = f"resource {quoted(kind)} {quoted(name)} {{"
    body = _indented(_body(arguments, schema, scrubber, is_top=True))
    note = [_SECRET_NOTE] if any(SECRET in line for line in body) else []
    return "\n".join([*note, header, "  # Leave the other arguments as they are.", *body, "}"])


def unsettable_hcl(paths: list[str]) -> str:
    if all(path.startswith("tags_all") for path in paths):
        advice = "To keep the change, make it in the provider's default_tags."
    else:
        advice = "To keep the change, find the argument that it follows from, and set that."
    return f"# The provider works out {', '.join(paths)}, so the code cannot set it.\n# {advice}"


def ignoring_hcl(path: str, ignorable: str) -> str:
    note = "" if path == ignorable else " # All of it: the engine cannot name an item of a set."
    return f"lifecycle {{\n  ignore_changes = [{ignorable}]{note}\n}}"


def _body(
    arguments: dict[str, Json], schema: Block, scrubber: Scrubber, *, is_top: bool = False
) -> Iterator[str]:
    for name, value in arguments.items():
        key, inner = _key(name, scrubber), schema.inner(name)
        if not _is_block(name, value, schema):
            yield from _assignment(name, _settable(value, inner), scrubber)
        elif isinstance(value, Sensitive):
            yield f"# Its {key} blocks are secret. Write them as they are at the provider."
        else:
            blocks = [value] if isinstance(value, dict) else value or []
            if is_top:
                yield f"# {'In place of' if blocks else 'Take out'} all its {key} blocks."
            for block in _settable(blocks, inner):
                given = {k: item for k, item in block.items() if item not in (None, "", [], {})}
                yield f"{key} {{"
                yield from _indented(_body(given, inner, scrubber))
                yield "}"


def _is_block(name: str, value: Json, schema: Block) -> bool:
    is_objects = isinstance(value, list) and all(isinstance(item, dict) for item in value)
    if name in schema.block_types:
        return is_objects or not isinstance(value, list)
    attribute = schema.attributes.get(name)
    if attribute and (attribute.nested_type or attribute.type == "dynamic"):
        return False
    # Other lists of objects, such as a security group's rules, are nearly always written so too.
    return is_objects and bool(value)


def _settable(value: Json, schema: Block) -> Json:
    """An object, or a list of them, without what the provider alone sets."""
    if not schema.attributes:
        return value
    if isinstance(value, list):
        return [_settable(item, schema) for item in value]
    if not isinstance(value, dict):
        return value
    if not value.keys() <= schema.attributes.keys() | schema.block_types.keys():
        return {key: _settable(item, schema) for key, item in value.items()}  # A map of them.
    kept = ((name, item) for name, item in value.items() if not schema.is_read_only(name))
    return {name: _settable(item, schema.inner(name)) for name, item in kept}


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
