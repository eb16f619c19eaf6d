"""Hiding a secret in a diff that was stored before it was known to be one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec
from msgspec import structs

from iacportal.tf import jsontext
from iacportal.tf.changes import Change
from iacportal.tf.diff import Row
from iacportal.tf.diff.rows import UNKNOWN_TEXT
from iacportal.tf.flow.masks import is_computed, is_secret
from iacportal.tf.flow.origins import PLAIN, Origin, Secrecy, holding
from iacportal.tf.flow.plain import literals_beside_secrets
from iacportal.tf.jsontext import Json, leaf_texts
from iacportal.tf.ordering import headline_of
from iacportal.tf.plan import without_keys
from iacportal.tf.scrubber import HIDDEN, Scrubber

_CUT = "…"
# The members of stored documents that hold free text. The others are names, numbers and codes.
_TEXTS = {
    *("address", "previous_address", "via", "module", "import_id", "id", "reason", "notes"),
    *("replace_paths", "attributes", "path", "ignore_hcl", "keep_hcl"),
    *("summary", "detail", "snippet", "problem", "target", "text"),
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
        block = without_keys(document["address"])
        origin = places.get(block, PLAIN)
        if block.startswith("output."):
            origin = holding({block.removeprefix("output."): origin})
        rows = msgspec.convert(document["rows"], list[Row])
        hidden = remasked_rows(rows, origin, scrubber)
        new["rows"] = document["rows"] if hidden == rows else msgspec.to_builtins(hidden)
    for key, item in document.items():
        if key not in new:
            new[key] = remasked_document(item, places, scrubber, key)
    return new


def remasked_rows(rows: list[Row], origin: Origin, scrubber: Scrubber) -> list[Row]:
    """`origin` holds the rows of depth 0. The scrubber learns what is hidden for its place."""
    kept = list(_by_place(rows, origin, scrubber, is_exact=True))
    return [_by_value(row, scrubber) for row in kept]


def _by_place(
    rows: list[Row], parent: Origin, scrubber: Scrubber, *, is_exact: bool
) -> Iterator[Row]:
    if not parent.peak:
        yield from rows
        return
    starts = [index for index, row in enumerate(rows) if row.depth == rows[0].depth]
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
        row, parts = rows[start], rows[start + 1 : end]
        is_item = row.key.startswith("[")
        origin = parent.item() if is_item else parent.member(row.key)
        is_alone = is_exact and row.key in parent.members
        if row.op != "skip" and _holds_secret(row, origin, scrubber, is_exact=is_alone):
            values = [value for each in (row, *parts) for value in _values(each)]
            plain = literals_beside_secrets([origin])
            scrubber.add((text for text in leaf_texts(values) if text not in plain), without=plain)
            yield _hidden(row)
        elif row.kind == "text":
            yield from (row, *parts)
        else:
            yield row
            yield from _by_place(parts, origin, scrubber, is_exact=is_alone)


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
