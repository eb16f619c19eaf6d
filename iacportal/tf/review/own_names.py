"""Finds where like resources each carry their own name, and puts one placeholder there.

A name can also occur by chance, as the 3 of `replicas = 3` does in instance 3. So of all the ways
to read a value, the one that fits most of its peers is taken.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from iacportal.tf.formats.plan import INSTANCE_KEY
from iacportal.tf.review.changes import Change
from iacportal.tf.review.diff import Row

# From a placeholder, such as «key», to the text that it stands for in one resource.
Names = dict[str, str]

_PLACEHOLDER = re.compile("«[A-Za-z ]+»")
_MODULE = re.compile(rf"module\.([^.\[]+)({INSTANCE_KEY.pattern})?")
_INDEX = re.compile("[0-9]{1,9}")
_LAST_KEY = re.compile(rf"{INSTANCE_KEY.pattern}$")
_OTHER_NAMES = ("display_name", "identifier", "bucket", "function_name", "friendly_name")
# By depth, key and operation. A nested `name` that changes is often another object's.
_NAMING_ROWS = {
    **{(0, key, op): key for key in ("name", "id") for op in ("same", "update")},
    **{(0, key, "update"): key.replace("_", " ") for key in _OTHER_NAMES},
    **{(1, "Name", op): "Name" for op in ("same", "update")},
    (1, "name", "same"): "inner name",
}
_SHORTEST_INSIDE_A_WORD = 4
_PADDED_WIDTHS = range(1, 6)
_PATTERNS_TRIED = 3


def put_placeholders(peers: Sequence[Change], edits: Sequence[list[Row]]) -> set[int]:
    """Rewrites `edits`, which has a list for each peer. Returns which of the lists it changed."""
    names = list(map(_names_in, peers, edits))
    shared = set(names[0].items()).intersection(*(each.items() for each in names))
    if shared:
        names = [dict(item for item in each.items() if item not in shared) for each in names]
    if sum(map(bool, names)) < 2:
        return set()
    rewritten = set()
    for side in ("key", "before", "after"):
        columns: defaultdict[tuple[int, str], list[tuple[int, int, str]]] = defaultdict(list)
        for peer, rows in enumerate(edits):
            for position, row in enumerate(rows):
                # An attribute's name comes from the provider, and a position from its list.
                if side == "key" and (not row.depth or row.key.startswith("[")):
                    continue
                if text := getattr(row, side):
                    column = row.depth, "" if side == "key" else row.key
                    columns[column].append((peer, position, text))
        for cells in columns.values():
            readings = _readings([(text, names[peer]) for peer, _, text in cells])
            for (peer, position, text), reading in zip(cells, readings, strict=True):
                if reading != text:
                    edits[peer][position] = structs.replace(
                        edits[peer][position], **{side: reading}
                    )
                    rewritten.add(peer)
    return rewritten


def _names_in(change: Change, edits: list[Row]) -> Names:
    """Those that occur in its edits, longest first."""
    text = "\n".join([f"{row.key}\n{row.before or ''}\n{row.after or ''}" for row in edits])
    found = [(label, name) for label, name in _own_names(change) if name and name in text]
    # Text that looks like a placeholder must not pass for one.
    if not found or _PLACEHOLDER.search(text):
        return {}
    return {f"«{label}»": name for label, name in sorted(found, key=lambda each: -len(each[1]))}


def _own_names(change: Change) -> Iterator[tuple[str, str]]:
    """From its address, and from what it was called before. A new name is part of the change."""
    for label, name in _names_in_address(change):
        yield label, name
        yield from ((f"{label} {how}", text) for how, text in _respelt(name) if text != name)
    for row in change.rows if change.action in ("update", "replace") else ():
        if label := _NAMING_ROWS.get((row.depth, row.key, row.op), ""):
            old = row.after if row.op == "same" else row.before
            if old and old.startswith('"'):
                yield label, old[1:-1]
                if label == "id":
                    yield "end of id", old[1:-1].replace(":", "/").rpartition("/")[2]


def _names_in_address(change: Change) -> Iterator[tuple[str, str]]:
    if change.address.endswith("]") and (key := _LAST_KEY.search(change.address)):
        yield "key" if key[0].endswith('"]') else "index", _bare(key[0])
    modules = _MODULE.findall(change.module) if change.module else []
    for level, (module, module_key) in enumerate(reversed(modules)):
        label = "outer " * level + "module"
        yield from ((f"{label} key", _bare(module_key)), (label, module))
    yield "resource", change.name


def _respelt(name: str) -> Iterator[tuple[str, str]]:
    """What code commonly makes of a name: `count.index + 1`, `replace`, `upper` and `lower`."""
    if _INDEX.fullmatch(name):
        yield "plus one", str(int(name) + 1)
        return
    yield "with hyphens", name.replace("_", "-")
    yield "with underscores", name.replace("-", "_")
    yield "in lower case", name.lower()
    yield "in capitals", name.upper()
    if "-" in name:
        yield "in capitals with underscores", name.upper().replace("-", "_")


def _bare(key: str) -> str:
    return key[2:-2] if key.endswith('"]') else key[1:-1]


def _readings(cells: list[tuple[str, Names]]) -> Iterator[str]:
    """For each text, itself or a pattern that gives it when its own names are filled in."""
    as_written = Counter(text for text, _ in cells)
    if len(as_written) == 1:
        yield from (text for text, _ in cells)
        return
    patterns = [_pattern(text, names) for text, names in cells]
    counts = Counter(pattern for pattern in patterns if pattern)
    commonest = counts.most_common(_PATTERNS_TRIED)
    for (text, names), pattern in zip(cells, patterns, strict=True):
        best, most = text, as_written[text]
        for other, count in [*commonest, (pattern, counts[pattern])] if pattern else ():
            if count > most and (other == pattern or _gives(other, names, text)):
                best, most = other, count
        yield best


def _pattern(text: str, names: Names) -> str:
    """With a placeholder wherever one fits. Empty if none does."""
    pieces = [text]  # Text and placeholders, in turn.
    for placeholder, name in names.items():
        if name in text:
            split = []
            for position, piece in enumerate(pieces):
                split += [piece] if position % 2 else _split(piece, name, placeholder)
            pieces = split
    return "".join(pieces) if len(pieces) > 1 else ""


def _split(text: str, name: str, placeholder: str) -> list[str]:
    """Searches by hand, since a regular expression for each resource takes long to compile."""
    pieces, done, start = [], 0, text.find(name)
    while start >= 0:
        end = start + len(name)
        if name.isdigit():
            start = done + len(text[done:start].rstrip("0"))
        if _stands_alone(name, text[start - 1 : start], text[end : end + 1]):
            pieces += [text[done:start], placeholder]
            done = end
        start = text.find(name, end)
    return [*pieces, text[done:]]


def _stands_alone(name: str, before: str, after: str) -> bool:
    if name.isdigit():
        return not (before.isdigit() or after.isdigit())
    return len(name) >= _SHORTEST_INSIDE_A_WORD or not (before.isalnum() or after.isalnum())


def _gives(pattern: str, names: Names, text: str) -> bool:
    if not names.keys() >= set(_PLACEHOLDER.findall(pattern)):
        return False
    return any(_filled(pattern, names, width) == text for width in _PADDED_WIDTHS)


def _filled(pattern: str, names: Names, width: int) -> str:
    for placeholder, name in names.items():
        pattern = pattern.replace(placeholder, name.zfill(width) if name.isdigit() else name)
    return pattern
