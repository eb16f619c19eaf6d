"""How the tables say that one resource puts entries into an attribute of another."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.masking.masks import fingerprint
from iacportal.tf.review.changes import member
from iacportal.tf.review.noise import essence

_GOOGLE_API = re.compile(r"^https://[\w.]+\.googleapis\.com/.*?/(?=projects/)")

Values = dict[str, Json]
# The stack's resources of a type, in which an attribute has a value.
Find = Callable[[str, str, Json], list[Values]]
# The entries that a child stands for, as patterns for `fits`.
Claims = Callable[[Values, Find], list[Json]]


@dataclass(frozen=True)
class Link:
    parents: str  # Types or globs, between spaces. So is every other list here.
    attribute: str  # Or `block.attribute`.
    children: str  # `{stem}` is the parent's type without its last word.
    join: str  # `role=name|id`: the child's `role` is the parent's `name` or its `id`.
    claims: Claims
    # The fields that identify an entry, so that a child's new one accounts for its old one.
    key: str = ""
    # The child is the whole setting, so it also accounts for what is no longer there.
    is_whole: bool = False
    removes: bool = False  # The child takes its entries away from this parent.
    follows: str = ""  # Attributes that change with this one.
    # For a provider that merges several children's entries into one.
    split: Callable[[Json], list[Json]] | None = None
    agrees: Callable[[Values, Values], bool] | None = None  # Given the child and the parent.


def values_at(value: Json, path: str) -> list[Json]:
    """All that a dotted path leads to, through any lists, without the empty ones."""
    found = [value]
    for step in path.split("."):
        inner = (member(each, step) for each in found)
        found = [one for each in inner for one in (each if isinstance(each, list) else [each])]
    return [each for each in found if each not in (None, "")]


def first_at(value: Json, path: str) -> Json:
    return next(iter(values_at(value, path)), None)


def picked(value: Json, fields: str) -> Values:
    """`a b=c.d` gives `a` as it is, and `d` of the block `c` under the name `b`."""
    pairs = (field.partition("=") for field in fields.split())
    return {
        name: first_at(value, path) if "." in path else member(value, path or name)
        for name, _, path in pairs
    }


def value(path: str) -> Claims:
    """The child has the entries as they are."""
    return lambda child, _: values_at(child, path)


def entry(fields: str) -> Claims:
    """The child is one entry."""
    return lambda child, _: [picked(child, fields)]


def blocks(path: str, fields: str) -> Claims:
    """Each of these blocks of the child is an entry."""
    return lambda child, _: [picked(each, fields) for each in values_at(child, path)]


def fits(pattern: Json, found: Json) -> bool:
    """Order never counts, nor a field that only one side's version of the provider has."""
    if callable(pattern):
        return bool(pattern(found))
    if isinstance(pattern, dict) and isinstance(found, dict):
        shared = pattern.keys() & found.keys()
        return bool(shared) and all(fits(pattern[name], found[name]) for name in shared)
    if isinstance(pattern, list) and isinstance(found, list):
        return all(any(fits(one, each) for each in found) for one in pattern) and all(
            any(fits(one, each) for one in pattern) for each in found
        )
    return canonical(pattern) == canonical(found)


def canonical(found: Json) -> str:
    """Equal for the spellings that providers give to one value."""
    if not found:
        return ""
    if isinstance(found, dict):
        pairs = {name: text for name, each in found.items() if (text := canonical(each))}
        return repr(sorted(pairs.items())) if pairs else ""
    if isinstance(found, list):
        return repr(sorted(map(canonical, found)))
    text = str(found)
    if embedded_json(text) is not None:
        return fingerprint(document).decode() if (document := essence(text)) else ""
    return text.lower() if text.lower().startswith("/subscriptions/") else _GOOGLE_API.sub("", text)
