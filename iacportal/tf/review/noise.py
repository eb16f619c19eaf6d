"""The differences between two readings of a resource that mean nothing."""

from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.masking.masks import fingerprint, same

Path = list[str | int]


def without_noise(before: Json, after: Json, path: Path, real: list[Path]) -> Json:
    """`after`, with each meaningless difference put back. The others are listed in `real`."""
    if same(before, after):
        return before
    if isinstance(before, dict) and isinstance(after, dict):
        return {
            key: without_noise(before.get(key), after.get(key), [*path, key], real)
            for key in sorted(before.keys() | after.keys())
        }
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return [
            without_noise(one, other, [*path, index], real)
            for index, (one, other) in enumerate(zip(before, after, strict=True))
        ]
    if same(essence(before), essence(after)) and not _is_new_label(path, before, after):
        return before
    real.append(path)
    return after


def _is_new_label(path: Path, before: Json, after: Json) -> bool:
    """A tag with an empty value is still a tag that somebody added or removed."""
    return len(path) == 2 and path[0] in ("tags", "labels") and None in (before, after)


def essence(value: Json) -> Json:
    """A value with null and empty made alike, and JSON text reduced to what it means."""
    if isinstance(value, str) and (document := embedded_json(value)) is not None:
        is_policy = isinstance(document, dict) and "Statement" in document
        return (_unordered(document) if is_policy else document) or None
    return None if value in ("", [], {}) else value


def _unordered(value: Json) -> Json:
    """In an access policy, order means nothing and one item equals a list of one."""
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    if isinstance(value, list):
        items = sorted(map(_unordered, value), key=fingerprint)
        return items[0] if len(items) == 1 else items
    return value
