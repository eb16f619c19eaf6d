"""Long text, compared line by line with the changed words picked out. Scrub it first."""

import re
from collections.abc import Iterator
from itertools import groupby

from iacportal.tf.review.diff.align import Pair, common_subsequence
from iacportal.tf.review.diff.rows import Op, Row, Segment, skip_row

CONTEXT_LINES = 2

_WORD = re.compile(r"\w+|\s+|.")
_MAX_HIGHLIGHTED_LENGTH = 20_000


def whole_text_rows(depth: int, op: Op, text: str) -> Iterator[Row]:
    for index, line in enumerate(text.split("\n")):
        yield _removed(depth, index, line) if op == "remove" else _added(depth, index, line)


def changed_text_rows(depth: int, before: str, after: str) -> Iterator[Row]:
    # Splitting on the newline alone keeps a changed final newline or line ending visible.
    old, new = before.split("\n"), after.split("\n")
    unchanged: list[Pair] = []
    old_start = new_start = 0
    is_first = True
    for old_end, new_end in (*common_subsequence(old, new), (len(old), len(new))):
        if old_start < old_end or new_start < new_end:
            yield from _context(depth, new, unchanged, 0 if is_first else CONTEXT_LINES)
            removed = [_removed(depth, i, old[i]) for i in range(old_start, old_end)]
            added = [_added(depth, j, new[j]) for j in range(new_start, new_end)]
            for old_row, new_row in zip(removed, added, strict=False):
                _highlight(old_row, new_row)
            yield from (*removed, *added)
            unchanged, is_first = [], False
        unchanged.append((old_end, new_end))
        old_start, new_start = old_end + 1, new_end + 1
    yield from _context(depth, new, unchanged[:-1], CONTEXT_LINES, trailing=0)


def _removed(depth: int, index: int, line: str) -> Row:
    return Row(depth, "", "remove", before=line, kind="line", old_index=index)


def _added(depth: int, index: int, line: str) -> Row:
    return Row(depth, "", "add", after=line, kind="line", new_index=index)


def _context(
    depth: int, lines: list[str], run: list[Pair], leading: int, trailing: int = CONTEXT_LINES
) -> Iterator[Row]:
    hidden = len(run) - leading - trailing
    for position, (i, j) in enumerate(run):
        if hidden < 2 or not leading <= position < leading + hidden:
            yield Row(depth, "", "same", after=lines[j], kind="line", old_index=i, new_index=j)
        elif position == leading:
            yield skip_row(depth, hidden, "line")


def _highlight(removed: Row, added: Row) -> None:
    before, after = removed.before or "", added.after or ""
    if before.rstrip() == after.rstrip():
        added.note = "only the line's ending differs"
    if len(before) + len(after) > _MAX_HIGHLIGHTED_LENGTH:
        return
    old, new = _WORD.findall(before), _WORD.findall(after)
    shared = common_subsequence(old, new)
    # Highlighting nearly everything in two unrelated lines would say nothing.
    if 3 * sum(len(old[i]) for i, _ in shared) >= min(len(before), len(after)) > 0:
        removed.segments = _segments(old, {i for i, _ in shared})
        added.segments = _segments(new, {j for _, j in shared})


def _segments(words: list[str], shared: set[int]) -> tuple[Segment, ...]:
    runs = groupby(range(len(words)), key=lambda index: index not in shared)
    return tuple(Segment("".join(words[i] for i in run), changed) for changed, run in runs)
