"""What a change does, without its context, so that it can be compared with others."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import structs

from iacportal.tf.review.diff import Row
from iacportal.tf.review.diff.rows import UNKNOWN_TEXT

_SOME_ITEM = "[…]"


def edits_of(rows: list[Row]) -> list[Row]:
    """The rows that change, without line numbers or the old value of what becomes unknown.

    An edited list item is told from its neighbours by its name, or else by its position.
    """
    edits: list[Row] = []
    unknown_depth = None
    items: dict[int, tuple[int, int]] = {}  # By its members' depth: its place in rows and edits.
    for position, row in enumerate(rows):
        if unknown_depth is not None and row.depth > unknown_depth:
            continue
        unknown_depth = None
        if items and row.depth < max(items):
            items = {depth: item for depth, item in items.items() if depth <= row.depth}
        if row.op in ("same", "skip"):
            if row.op == "same" and row.key != "id" and row.depth in items:
                in_rows, in_edits = items[row.depth]
                if _has_neighbours(rows, in_rows):
                    edits[in_edits].key = _SOME_ITEM
                    edits.append(row)
        elif row.unknown and row.op == "update":
            unknown_depth = row.depth
            edits.append(Row(row.depth, row.key, "update", after=UNKNOWN_TEXT, unknown=True))
        elif row.old_index is None and row.new_index is None:
            edits.append(row)
        else:
            if row.op == "update" and row.kind == "object":
                items[row.depth + 1] = position, len(edits)
            key = _SOME_ITEM if row.key and row.op in ("add", "remove") else row.key
            edits.append(structs.replace(row, key=key, old_index=None, new_index=None, segments=()))
    return edits


def _has_neighbours(rows: list[Row], position: int) -> bool:
    item = rows[position]
    if item.old_index or item.new_index:
        return True
    depths = (row.depth for row in islice(rows, position + 1, None) if row.depth <= item.depth)
    return next(depths, None) == item.depth


def with_paths(edits: Iterable[Row]) -> Iterator[tuple[str, Row]]:
    """Each edit that is more than a heading, with a path such as `rule.port`."""
    paths = [""]
    for row in edits:
        path = paths[min(row.depth, len(paths) - 1)]
        if row.key and not row.key.startswith("["):
            path = f"{path}.{row.key}" if path else row.key
        paths[row.depth + 1 :] = [path]
        if row.kind in ("value", "line") or row.reordered:
            yield path, row
