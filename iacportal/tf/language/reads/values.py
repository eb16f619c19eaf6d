"""All that an expression may come to, with a placeholder for each part that only a run can tell."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from iacportal.sandbox import WORKSPACE
from iacportal.tf.formats.jsontext import Json

UNKNOWN = "\0"
# Stands for the repository's top in an absolute path that the code has computed.
TOP = "/\1"

# One of the possibilities: a text, a list or an object.
Option: TypeAlias = "str | tuple[Value, ...] | dict[str, Value]"
Value: TypeAlias = list[Option]

_MAX_COMBINATIONS = 200
_MAX_MEMBERS = 200_000
_MAX_CHARACTERS = 8 << 20


class TooComplex(Exception):
    """Following the code would take too long."""


def from_json(value: Json) -> Value:
    if isinstance(value, dict):
        return [{key: from_json(item) for key, item in value.items()}]
    if isinstance(value, list):
        return [tuple(map(from_json, value))]
    return [UNKNOWN if value is None else str(value).lower() if type(value) is bool else str(value)]


def may_leave(text: str) -> bool:
    """Whether it could name something outside the folder that it starts from."""
    return ".." in text or TOP in text or f"{WORKSPACE}/" in text


def texts(value: Value) -> list[str]:
    """Every text in it, at any depth."""
    found: dict[str, None] = {}
    pending = list(value)
    for count, option in enumerate(pending):
        if count > _MAX_MEMBERS:
            raise TooComplex
        if isinstance(option, str):
            found[option] = None
        else:
            pending += members([option]) + (list(option) if isinstance(option, dict) else [])
    return list(found)


def either(values: Iterable[Value]) -> Value:
    options = {each if isinstance(each, str) else id(each): each for v in values for each in v}
    return list(options.values()) or [UNKNOWN]


def opaque(values: Iterable[Value]) -> Value:
    """The result of a step that is not followed. Any path that went in may come out."""
    return [UNKNOWN, *filter(may_leave, texts(either(values)))]


def members(value: Value) -> Value:
    return index(value, [UNKNOWN])


def keys(value: Value) -> Value:
    """What `each.key` may be. A set's keys are its members."""
    return either(
        list(each) if isinstance(each, dict) else [UNKNOWN, *members([each])] for each in value
    )


def index(value: Value, key: Value) -> Value:
    is_known = all(isinstance(each, str) and UNKNOWN not in each for each in key)
    found: list[Value] = []
    for option in value:
        if isinstance(option, str):
            found.append(opaque([[option]]))
        elif isinstance(option, tuple):
            found += option
        else:
            found += (v for k, v in option.items() if not is_known or k in key or UNKNOWN in k)
    return either(found)


def combine(function: Callable[..., str], arguments: Sequence[Value]) -> Value:
    """The function's result for each choice of the arguments' texts."""
    choices = [texts(each) for each in arguments]
    if math.prod(map(len, choices)) > _MAX_COMBINATIONS:
        choices = [each if len(each) == 1 else texts(opaque([[*each]])) for each in choices]
    if math.prod(map(len, choices)) > _MAX_COMBINATIONS:
        # One at a time, with the others unknown.
        rest = [each[0] for each in choices]
        chosen: Iterable[Sequence[str]] = (
            [*rest[:at], text, *rest[at + 1 :]] for at, each in enumerate(choices) for text in each
        )
    else:
        chosen = itertools.product(*choices)
    results, size = [], 0
    for each in chosen:
        if (size := size + sum(map(len, each))) > _MAX_CHARACTERS:
            raise TooComplex
        results.append(function(*each))
    return either([[*results]])
