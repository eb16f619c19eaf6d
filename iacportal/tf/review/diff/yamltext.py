"""YAML inside a string, read only where its structure tells the whole story."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from msgspec import Raw

from iacportal.tf.formats.jsontext import MAX_EMBEDDED_NESTING, Json

_MAX_LENGTH = 500_000
_STRING_TAG = "tag:yaml.org,2002:str"
_COMMENT = re.compile(r"(?:^|\s)#.*")
_RESOLVER: Any = yaml.resolver.Resolver()


class _NotPlainDataError(Exception):
    """Anchors, tags and repeated keys have a meaning that a structural diff would lose."""


def yaml_pair(before: str, after: str) -> tuple[Json, Json] | None:
    """Both texts as structures, unless a line diff would show something that they do not."""
    if max(len(before), len(after)) > _MAX_LENGTH:
        return None
    if _COMMENT.findall(before) != _COMMENT.findall(after):
        return None
    try:
        old, new = _document(before), _document(after)
    except (yaml.YAMLError, _NotPlainDataError):
        return None
    return (old, new) if type(old) is type(new) and isinstance(old, dict | list) else None


def _document(text: str) -> Json:
    # Built from events, as the loader would round numbers and expand aliases without bound.
    events: Iterator[Any] = yaml.parse(text, Loader=yaml.CSafeLoader)
    documents = [
        _node(next(events), events, 0)
        for event in events
        if isinstance(event, yaml.DocumentStartEvent)
    ]
    return documents[0] if len(documents) == 1 else None


def _node(event: Any, events: Iterator[Any], depth: int) -> Json:
    if event.anchor or event.tag or depth > MAX_EMBEDDED_NESTING:
        raise _NotPlainDataError
    if isinstance(event, yaml.ScalarEvent):
        tag = _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)
        return event.value if tag == _STRING_TAG else Raw((event.value or "null").encode())
    children = []
    while not isinstance(child := next(events), yaml.CollectionEndEvent):
        children.append(_node(child, events, depth + 1))
    if isinstance(event, yaml.SequenceStartEvent):
        return children
    keys = children[::2]
    if not all(isinstance(key, str) for key in keys) or len(set(keys)) < len(keys):
        raise _NotPlainDataError
    return dict(zip(keys, children[1::2], strict=True))
