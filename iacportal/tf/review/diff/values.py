"""Walks two marked values and writes rows. Real values decide; only scrubbed text is written."""

import re
from collections import deque
from collections.abc import Sequence
from typing import Final, Literal

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.masking.masks import UNKNOWN, Sensitive, fingerprint, same
from iacportal.tf.masking.scrubber import HIDDEN, Scrubber
from iacportal.tf.review.diff.align import NAMING_KEYS, Alignment
from iacportal.tf.review.diff.rows import UNKNOWN_TEXT, Op, Row, skip_row
from iacportal.tf.review.diff.text import changed_text_rows, whole_text_rows

# What is left of each path that forces a replacement, from the value in hand downwards.
Paths = Sequence[Sequence[Json]]

LONG_TEXT = 100

_ABSENT: Final = object()
_YAML_ENTRY = re.compile(r"""^(?:- |["']?[\w./-]+["']?:(?: |$))""", re.MULTILINE)


def diff_attributes(
    before: Json, after: Json, scrubber: Scrubber, paths: Paths = (), *, is_new: bool = False
) -> list[Row]:
    """Rows for a resource. As in the engine, a null attribute counts as one that is not set."""
    if not (isinstance(before, dict | None) and isinstance(after, dict | None)):
        return diff_value("(all attributes)", before, after, scrubber)
    differ = _Differ(scrubber)
    computed = _computed_keys(after, paths) if is_new and after else []
    old_values = [(before or {}).get(key) for key in computed]
    new_values = [(after or {}).get(key) for key in computed]
    if computed:
        before, after = (side and side | dict.fromkeys(computed) for side in (before, after))
    if before is None:
        differ.whole_object(0, "add", after or {})
    elif after is None:
        differ.whole_object(0, "remove", before)
    else:
        differ.changed_object(0, before, after, paths)
    start = len(differ.rows)
    for key, old, new in zip(computed, old_values, new_values, strict=True):
        differ.compare(0, scrubber.text(key), differ.present(old), new, ())
    for row in differ.rows[start:]:
        row.computed = True
    return differ.rows


def diff_value(key: str, before: Json, after: Json, scrubber: Scrubber) -> list[Row]:
    """Rows for one value under a name from the code, such as an output."""
    differ = _Differ(scrubber)
    old, new = differ.present(before), differ.present(after)
    if old is not _ABSENT or new is not _ABSENT:
        differ.compare(0, key, old, new, ())
    return differ.rows


class _Differ:
    def __init__(self, scrubber: Scrubber, rows: list[Row] | None = None) -> None:
        self.scrubber = scrubber
        self.scrub = scrubber.text
        self.rows: list[Row] = [] if rows is None else rows
        # Only a document inside a string shares its rows, and there null is a real value.
        self.keeps_nulls = rows is not None

    def present(self, value: Json) -> Json:
        return _ABSENT if value is None and not self.keeps_nulls else value

    def compare(self, depth: int, key: str, old: Json, new: Json, paths: Paths) -> Row:
        """Write the rows for one value that differs, and return the first."""
        start = len(self.rows)
        if old is _ABSENT:
            self.whole(depth, key, "add", new)
        elif new is _ABSENT:
            self.whole(depth, key, "remove", old)
        elif isinstance(old, Sensitive) or isinstance(new, Sensitive):
            self.rows.append(_sensitive_row(depth, key, old, new))
        elif isinstance(old, dict) and isinstance(new, dict):
            self.rows.append(Row(depth, key, "update", kind="object"))
            self.changed_object(depth + 1, old, new, paths)
        elif isinstance(old, list) and isinstance(new, list):
            self.changed_list(depth, key, old, new, paths)
        elif isinstance(old, str) and isinstance(new, str):
            self.changed_string(depth, key, old, new)
        elif _has_parts(old) or _has_parts(new):
            self.changed_shape(depth, key, old, new)
        else:
            self.rows.append(self.value_row(depth, key, "update", old, new))
        first = self.rows[start]
        if paths:
            first.forces_replace = not all(paths) or not any(
                row.forces_replace for row in self.rows[start:]
            )
        return first

    def changed_shape(self, depth: int, key: str, old: Json, new: Json) -> None:
        if new is UNKNOWN:
            start = len(self.rows)
            self.whole(depth, key, "remove", old)
            first = self.rows[start]
            first.op, first.after, first.unknown = "update", UNKNOWN_TEXT, True
            return
        self.whole(depth, key, "remove", old)
        self.whole(depth, key, "add", new)

    def changed_object(
        self, depth: int, old: dict[str, Json], new: dict[str, Json], paths: Paths
    ) -> None:
        unchanged = 0
        for key in sorted(old.keys() | new.keys()):
            one, other = self.present(old.get(key, _ABSENT)), self.present(new.get(key, _ABSENT))
            if one is _ABSENT and other is _ABSENT:
                continue
            if not same(one, other):
                self.compare(depth, self.scrub(key), one, other, _below(paths, key))
            elif key in NAMING_KEYS and isinstance(one, str) and one:
                self.rows.append(self.value_row(depth, key, "same", _ABSENT, one))
            else:
                unchanged += 1
        if unchanged:
            self.rows.append(skip_row(depth, unchanged, "attribute"))

    def changed_list(
        self, depth: int, key: str, old: list[Json], new: list[Json], paths: Paths
    ) -> None:
        aligned = Alignment(old, new)
        header = Row(depth, key, "update", kind="list")
        if len(aligned.kept) + len(aligned.moved) == len(old) == len(new):
            header.reordered, header.note = True, "the same items in another order"
        self.rows.append(header)
        steps = _steps(aligned, len(new))
        is_kept = [j in aligned.kept for _, j in steps]
        for position, (i, j) in enumerate(steps):
            label = f"[{i if j is None else j}]"
            one, other = _ABSENT if i is None else old[i], _ABSENT if j is None else new[j]
            if is_kept[position] and all(is_kept[max(position - 1, 0) : position + 2]):
                self.skip_item(depth + 1)
                continue
            if is_kept[position] or j in aligned.moved:
                row = self.summary_row(depth + 1, label, other)
                if j in aligned.moved:
                    row.op, row.note = "move", f"was [{i}]"
            else:
                start = len(self.rows)
                row = self.compare(depth + 1, label, one, other, _below(paths, i, j))
                if row.op == "remove" and j is not None:
                    # The item changed its shape, and came out as a removal and an addition.
                    [addition] = (
                        each for each in self.rows[start + 1 :] if each.depth == row.depth
                    )
                    addition.new_index, j = j, None
            row.old_index, row.new_index = i, j

    def skip_item(self, depth: int) -> None:
        last = self.rows[-1]
        earlier = self.rows.pop().count if last.op == "skip" and last.depth == depth else 0
        self.rows.append(skip_row(depth, earlier + 1, "item"))

    def changed_string(self, depth: int, key: str, old: str, new: str) -> None:
        # Scrubbing comes first: cut into lines, words or members, a secret could not be found.
        before, after = self.scrub(old), self.scrub(new)
        start = len(self.rows)
        documents = _documents(before, after) if depth < jsontext.MAX_NESTING else None
        if before == after:
            shown = _ABSENT if _is_text(after) else new
            self.rows.append(self.value_row(depth, key, "update", shown, shown))
        elif documents and not same(documents[1], documents[2]):
            _Differ(self.scrubber, self.rows).compare(depth, key, documents[1], documents[2], ())
            self.rows[start].syntax = documents[0]
        elif documents and documents[0] == "json":
            self.rows.append(
                Row(depth, key, "update", syntax="json", note="only formatting differs")
            )
        elif _is_text(before) or _is_text(after):
            self.rows.append(Row(depth, key, "update", kind="text"))
            self.rows.extend(changed_text_rows(depth + 1, before, after))
        else:
            self.rows.append(self.value_row(depth, key, "update", old, new))
        if before == after or self.hidden_parts(old) != self.hidden_parts(new):
            self.rows[start].sensitive, self.rows[start].note = True, "a hidden value differs"

    def hidden_parts(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self.scrubber.spans(text)]

    def whole(self, depth: int, key: str, op: Op, value: Json) -> None:
        """Write a value that exists on one side only."""
        if not _has_parts(value):
            self.rows.append(self.one_sided_row(depth, key, op, value))
        elif isinstance(value, dict):
            self.rows.append(Row(depth, key, op, kind="object"))
            self.whole_object(depth + 1, op, value)
        elif isinstance(value, list):
            self.rows.append(Row(depth, key, op, kind="list"))
            for index, item in enumerate(value):
                self.whole(depth + 1, f"[{index}]", op, item)
        else:
            self.whole_string(depth, key, op, value)

    def whole_object(self, depth: int, op: Op, value: dict[str, Json]) -> None:
        for key in sorted(value):
            if value[key] is not None or self.keeps_nulls:
                self.whole(depth, self.scrub(key), op, value[key])

    def whole_string(self, depth: int, key: str, op: Op, value: str) -> None:
        text, start = self.scrub(value), len(self.rows)
        if depth < jsontext.MAX_NESTING and (document := embedded_json(text)):
            _Differ(self.scrubber, self.rows).whole(depth, key, op, document)
            self.rows[start].syntax = "json"
        elif "\n" in text:
            self.rows.append(Row(depth, key, op, kind="text", sensitive=text != value))
            self.rows.extend(whole_text_rows(depth + 1, op, text))
        else:
            self.rows.append(self.one_sided_row(depth, key, op, value))

    def summary_row(self, depth: int, key: str, item: Json) -> Row:
        """One row that is enough to recognise an unchanged list item by."""
        row = self.value_row(depth, key, "same", _ABSENT, item)
        if row.after and len(row.after) > LONG_TEXT:
            row.after = row.after[:LONG_TEXT] + "…"
        self.rows.append(row)
        return row

    def one_sided_row(self, depth: int, key: str, op: Op, value: Json) -> Row:
        text = self.literal(value)
        if op == "remove":
            return Row(depth, key, op, text, sensitive=HIDDEN in text)
        return Row(depth, key, op, None, text, sensitive=HIDDEN in text, unknown=_is_unknown(value))

    def value_row(self, depth: int, key: str, op: Op, old: Json, new: Json) -> Row:
        before = None if old is _ABSENT else self.literal(old)
        after = None if new is _ABSENT else self.literal(new)
        return Row(
            depth,
            key,
            op,
            before,
            after,
            sensitive=HIDDEN in (before or "") or HIDDEN in (after or ""),
            unknown=_is_unknown(new),
        )

    def literal(self, value: Json) -> str:
        if isinstance(value, str):
            text = self.scrub(value)
            return HIDDEN if text == HIDDEN != value else jsontext.encode(text).decode()
        if value is UNKNOWN:
            return UNKNOWN_TEXT
        if isinstance(value, Sensitive):
            return HIDDEN
        if isinstance(value, list):
            return f"[{', '.join(map(self.literal, value))}]"
        if isinstance(value, dict):
            keys = sorted(value, key=lambda key: (key not in NAMING_KEYS, key))
            shown = (
                f"{self.scrub(key)} = {self.literal(value[key])}" for key in keys if value[key]
            )
            return f"{{{', '.join(shown)}}}"
        return self.scrub(jsontext.encode(value).decode())


def _computed_keys(after: dict[str, Json], paths: Paths) -> list[str]:
    return sorted(key for key in after if _is_unknown(after[key]) and not _below(paths, key))


def _sensitive_row(depth: int, key: str, old: Json, new: Json) -> Row:
    """A mark on either side hides both."""
    row = Row(depth, key, "update", HIDDEN, HIDDEN, sensitive=True, unknown=_is_unknown(new))
    if row.unknown:
        row.after = UNKNOWN_TEXT
    elif fingerprint(_unmarked(old)) == fingerprint(_unmarked(new)):
        change = "now" if isinstance(new, Sensitive) and not new.is_copy else "no longer"
        row.note = f"the same value, {change} marked sensitive"
    return row


def _unmarked(value: Json) -> Json:
    return value.value if isinstance(value, Sensitive) else value


def _is_unknown(value: Json) -> bool:
    return value is UNKNOWN or (type(value) is Sensitive and value.value is UNKNOWN)


def _has_parts(value: Json) -> bool:
    if isinstance(value, str):
        return "\n" in value or value.lstrip().startswith(("{", "["))
    return isinstance(value, (dict, list)) and bool(value)


def _is_text(value: str) -> bool:
    return "\n" in value or len(value) > LONG_TEXT


def _below(paths: Paths, *keys: Json) -> Paths:
    return [path[1:] for path in paths if path and path[0] in keys] if paths else ()


def _documents(before: str, after: str) -> tuple[Literal["json", "yaml"], Json, Json] | None:
    old, new = embedded_json(before), embedded_json(after)
    if old is not None and type(old) is type(new):
        return "json", old, new
    if all("\n" in text and _YAML_ENTRY.search(text) for text in (before, after)):
        from iacportal.tf.review.diff.yamltext import yaml_pair

        if pair := yaml_pair(before, after):
            return "yaml", *pair
    return None


def _steps(aligned: Alignment, length: int) -> list[tuple[int | None, int | None]]:
    """Old and new positions in reading order: the new list, with removals where they were."""
    sources = aligned.kept | aligned.moved | aligned.edited
    removed = deque(aligned.removed)
    kept = deque(sorted(aligned.kept.items()))
    steps: list[tuple[int | None, int | None]] = []
    for j in range(length):
        while removed and (not kept or removed[0] < kept[0][1]):
            steps.append((removed.popleft(), None))
        steps.append((sources.get(j), j))
        if kept and kept[0][0] == j:
            kept.popleft()
    return [*steps, *((i, None) for i in removed)]
