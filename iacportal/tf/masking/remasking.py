"""Hiding a secret in a diff that was stored before it was known to be one."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise

import msgspec
from msgspec import structs

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json, leaf_texts
from iacportal.tf.formats.plan import without_keys
from iacportal.tf.masking.flow.masks import is_computed, is_secret
from iacportal.tf.masking.flow.origins import PLAIN, Origin, Secrecy, holding
from iacportal.tf.masking.flow.plain import literals_beside_secrets
from iacportal.tf.masking.scrubber import HIDDEN, Scrubber
from iacportal.tf.review.changes import Change
from iacportal.tf.review.diff import Row
from iacportal.tf.review.diff.rows import UNKNOWN_TEXT
from iacportal.tf.review.folding import headline_of

_CUT = "…"
# The members of stored documents that hold free text. The others are names, numbers and codes.
_TEXTS = {
    *("address", "previous_address", "via", "module", "import_id", "id", "reason", "notes"),
    *("replace_paths", "attributes", "path", "ignore_hcl", "keep_hcl"),
    *("summary", "detail", "snippet", "problem", "target", "text", "odd"),
}


def remasked_change(change: Change, places: Mapping[str, Origin], scrubber: Scrubber) -> Change:
    document = remasked_document(msgspec.to_builtins(change), places, scrubber)
    new = msgspec.convert(document, Change)
    if new.headline and new.rows != change.rows:
        new.headline = headline_of(new)
    return new


def remasked_document(
    document: Json, places: Mapping[str, Origin], scrubber: Scrubber, name: str = ""
) -> Json:
    """Any stored report. Where it has `rows` beside an `address`, they are that address's diff."""
    if isinstance(document, str):
        return scrubber.text(document) if name in _TEXTS else document
    if isinstance(document, list | tuple):
        return [remasked_document(each, places, scrubber, name) for each in document]
    if not isinstance(document, dict):
        return document
    new = {}
    if "rows" in document and "address" in document:
        origin = _origin_of_rows(document["address"], places)
        rows = msgspec.convert(document["rows"], list[Row])
        hidden = remasked_rows(rows, origin, scrubber)
        new["rows"] = document["rows"] if hidden == rows else msgspec.to_builtins(hidden)
    for key, item in document.items():
        if key not in new:
            new[key] = remasked_document(item, places, scrubber, key)
    return new


def learn_from_changes(
    changes: list[Change], places: Mapping[str, Origin], scrubber: Scrubber
) -> None:
    """All at once and beforehand, since one entry may repeat what another has computed."""
    found: set[str] = set()
    for change in changes:
        _by_place(change.rows, _origin_of_rows(change.address, places), scrubber, found)
    _learn(scrubber, found, places.values())


def remasked_rows(rows: list[Row], origin: Origin, scrubber: Scrubber) -> list[Row]:
    """`origin` holds the rows of depth 0. The scrubber learns what is hidden for its place."""
    found: set[str] = set()
    kept = _by_place(rows, origin, scrubber, found)
    _learn(scrubber, found, [origin])
    return [_by_value(row, scrubber) for row in kept]


def _origin_of_rows(address: str, places: Mapping[str, Origin]) -> Origin:
    block = without_keys(address)
    origin = places.get(block, PLAIN)
    return (
        holding({block.removeprefix("output."): origin}) if block.startswith("output.") else origin
    )


def _learn(scrubber: Scrubber, found: set[str], origins: Iterable[Origin]) -> None:
    if found:
        plain = literals_beside_secrets(origins)
        scrubber.add(found - plain, without=plain)


def _by_place(
    rows: list[Row], parent: Origin, scrubber: Scrubber, found: set[str], *, is_exact: bool = True
) -> list[Row]:
    """Adds the values that it hides to `found`."""
    if not parent.peak:
        return rows
    kept: list[Row] = []
    starts = [index for index, row in enumerate(rows) if row.depth == rows[0].depth]
    for start, end in pairwise([*starts, len(rows)]):
        row, parts = rows[start], rows[start + 1 : end]
        origin = parent.item() if row.key.startswith("[") else parent.member(row.key)
        is_alone = is_exact and row.key in parent.members
        if row.op != "skip" and _holds_secret(row, origin, scrubber, is_exact=is_alone):
            found.update(leaf_texts([value for each in (row, *parts) for value in _values(each)]))
            kept.append(_hidden(row))
        elif row.kind == "text":
            kept += [row, *parts]
        else:
            kept += [row, *_by_place(parts, origin, scrubber, found, is_exact=is_alone)]
    return kept


def _holds_secret(row: Row, origin: Origin, scrubber: Scrubber, *, is_exact: bool) -> bool:
    if row.kind == "text":
        return origin.peak >= Secrecy.COMPUTED
    if row.kind != "value":
        return origin.secrecy >= Secrecy.COMPUTED
    return any(
        is_computed(origin, value)
        if HIDDEN in str(value)
        else is_secret(scrubber, origin, value, is_exact)
        for value in _values(row)
    )


def _values(row: Row) -> Iterator[Json]:
    for text in (row.before, row.after):
        if text and text not in (HIDDEN, UNKNOWN_TEXT):
            value = text
            with suppress(ValueError, ArithmeticError):
                value = text if row.kind == "line" else jsontext.decode_any(text.encode())
            if value not in (None, "", [], {}):
                yield value


def _hidden(row: Row) -> Row:
    before = HIDDEN if row.op in ("remove", "update") else None
    after = None if row.op == "remove" else UNKNOWN_TEXT if row.unknown else HIDDEN
    return structs.replace(
        row, before=before, after=after, kind="value", sensitive=True, syntax="", segments=()
    )


def _by_value(row: Row, scrubber: Scrubber) -> Row:
    before, after = (text and _scrubbed(text, scrubber) for text in (row.before, row.after))
    key = scrubber.text(row.key) if row.depth else row.key
    if (key, before, after) == (row.key, row.before, row.after):
        return row
    return structs.replace(row, key=key, before=before, after=after, sensitive=True, segments=())


def _scrubbed(text: str, scrubber: Scrubber) -> str:
    if text.endswith(_CUT) and scrubber.ends_in_secret(text.removesuffix(_CUT)):
        return HIDDEN
    # A string is stored in its quotes, and a short secret is found only as a whole value.
    if text.startswith('"') and scrubber.text(text[1:-1]) == HIDDEN != text[1:-1]:
        return HIDDEN
    return scrubber.text(text)
