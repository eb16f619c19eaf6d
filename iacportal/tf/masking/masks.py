"""A plan's masks, which say what is sensitive or unknown, folded into the values themselves."""

from collections.abc import Iterator
from typing import Final

import msgspec

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import ValueChange


class Unknown:
    """A value that is only known after apply."""


class Sensitive:
    """A marked value, or an unmarked copy of one. It can be compared, and must never be shown."""

    __slots__ = ("is_copy", "value")

    def __init__(self, value: Json, *, is_copy: bool = False) -> None:
        self.value = value
        self.is_copy = is_copy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sensitive) and self.value == other.value


UNKNOWN: Final = Unknown()


def _encode_mark(mark: Sensitive | Unknown) -> msgspec.Raw:
    if isinstance(mark, Unknown):
        return msgspec.Raw(b"?")
    return msgspec.Raw(b"<%d%b>" % (mark.is_copy, fingerprint(mark.value)))


def fingerprint(value: Json) -> bytes:
    """Equal for equal values only. Unlike `==`, it tells `true` from `1`."""
    return _FINGERPRINTS.encode(value)


_FINGERPRINTS = msgspec.json.Encoder(order="sorted", decimal_format="number", enc_hook=_encode_mark)


def same(one: Json, other: Json) -> bool:
    return one == other and (type(one) is str or fingerprint(one) == fingerprint(other))


def has_mark(mask: Json) -> bool:
    # Masks are mostly empty containers, and the encoder walks those faster than Python can.
    return bool(mask) and b"true" in msgspec.json.encode(mask)


def marked_values(value: Json, mask: Json, twin: Json = None) -> Iterator[Json]:
    """The parts of a value that a mask marks.

    If the mask was made for a `twin` of the value, lists of another length are left alone:
    their positions no longer correspond.
    """
    if not mask or value is None:
        return
    if isinstance(mask, dict) and isinstance(value, dict):
        twins = twin if isinstance(twin, dict) else {}
        for key, inner in mask.items():
            if inner:
                yield from marked_values(value.get(key), inner, twins.get(key))
    elif isinstance(mask, list) and isinstance(value, list):
        items = twin if isinstance(twin, list) else [None] * len(value)
        if len(items) == len(value):
            for item, inner, other in zip(value, mask, items, strict=False):
                yield from marked_values(item, inner, other)
    elif has_mark(mask):
        yield value


def marked_in_change(change: ValueChange) -> list[Json]:
    """The old and new values of whatever is marked on either side."""
    marked: list[Json] = []
    for value, mask, other in (
        (change.before, change.before_sensitive, change.after),
        (change.after, change.after_sensitive, change.before),
    ):
        if has_mark(mask):
            marked.extend(marked_values(value, mask))
            marked.extend(marked_values(other, mask, twin=value))
    return marked


def marked_sides(change: ValueChange, resource_type: str = "") -> tuple[Json, Json]:
    """Before and after, with `Sensitive` and `UNKNOWN` in place of the masks."""
    before, after = change.before, change.after
    if has_mark(change.after_unknown):
        after = _with_unknowns(after, change.after_unknown)
    if not (has_mark(change.before_sensitive) or has_mark(change.after_sensitive)):
        return before, after
    before = _with_sensitive(before, _completed(change.before_sensitive, resource_type))
    after = _with_sensitive(after, _completed(change.after_sensitive, resource_type))
    # Providers copy values into computed attributes without the mark. Within one resource an
    # equal value is taken for such a copy, even if it is too short to scrub everywhere.
    originals = {
        fingerprint(each) for each in marked_in_change(change) if each and each is not True
    }
    return _with_copies(before, originals), _with_copies(after, originals)


def _completed(mask: Json, resource_type: str) -> Json:
    if resource_type == "terraform_data" and isinstance(mask, dict) and has_mark(mask.get("input")):
        return {**mask, "output": mask["input"]}
    return mask


def _with_unknowns(value: Json, mask: Json) -> Json:
    if mask is True:
        return UNKNOWN
    if isinstance(mask, dict) and isinstance(value, dict | None) and mask:
        unknowns = {
            key: _with_unknowns((value or {}).get(key), inner)
            for key, inner in mask.items()
            if inner
        }
        return {**(value or {}), **unknowns} if unknowns else value
    if isinstance(mask, list) and isinstance(value, list | None) and mask:
        items = [*(value or ()), *[None] * (len(mask) - len(value or ()))]
        return [*map(_with_unknowns, items, mask), *items[len(mask) :]]
    return value


def _with_sensitive(value: Json, mask: Json) -> Json:
    if not mask or value is None:
        return value
    if isinstance(mask, dict) and isinstance(value, dict):
        return {key: _with_sensitive(item, mask.get(key)) for key, item in value.items()}
    if isinstance(mask, list) and isinstance(value, list):
        return [*map(_with_sensitive, value, mask), *value[len(mask) :]]
    return Sensitive(value) if has_mark(mask) else value


def _with_copies(value: Json, originals: set[bytes]) -> Json:
    if not value or isinstance(value, Sensitive):
        return value
    if fingerprint(value) in originals:
        return Sensitive(value, is_copy=True)
    if isinstance(value, dict):
        return {key: _with_copies(item, originals) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_copies(item, originals) for item in value]
    return value
