"""From a comparison to what may be stored: masked, and within the limits."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from iacportal.tf.code_diff.comparing import Compared, Comparison
from iacportal.tf.code_diff.model import CodeDiff, FileDiff, Line, Place
from iacportal.tf.code_diff.places import Places
from iacportal.tf.code_diff.replaced import hide_replaced
from iacportal.tf.code_diff.texts import masked
from iacportal.tf.code_diff.values import names_only
from iacportal.tf.formats.plan import without_keys
from iacportal.tf.masking.scrubber import HIDDEN, Scrubber

# In characters, where each line also counts for its markup.
MAX_SIZE = 1_000_000
MAX_FILE_SIZE = 300_000
_LINE_SIZE = 60
MAX_FILES = 5000
_CONTEXT = 3

_COMMAND_MASKED = "Part of a changed command is masked as a secret. Check it in the repository."


def shown(
    heading: CodeDiff, comparison: Comparison, addresses: Iterable[str], scrubber: Scrubber
) -> CodeDiff:
    """`addresses` are those of the plan, and `scrubber` knows the plan's secrets."""
    finder = Places(comparison)
    places = {block: finder.of(block) for block in dict.fromkeys(map(without_keys, addresses))}
    by_path: dict[str, set[Place]] = defaultdict(set)
    for place in (place for found in places.values() for place in found):
        by_path[place.path].add(place)

    changed = [file for file in comparison.files if file.diff.status != "unchanged"]
    unchanged = [
        f for f in comparison.files if f.diff.status == "unchanged" and by_path[f.diff.path]
    ]
    unlisted, changed = len(changed[MAX_FILES:]), changed[:MAX_FILES]
    room = _Room()
    # Commands get their room first, wherever they are, and mere context gets it last.
    for file in changed:
        room.take(file, _command_rows(file))
    for file in changed:
        room.take(file, _changed_rows(file.rows))
    for file in (*changed, *unchanged):
        room.take(file, _rows_at(file.rows, by_path[file.diff.path]))
    for file in (*changed, *unchanged):
        room.take(file, _blanks_between(file.rows, room.kept[id(file)]))

    own = Scrubber()
    own.insist(map(_encodable, comparison.secrets))
    scrubbers, variables = [scrubber, own], comparison.secret_variables

    def clean(text: str) -> str:
        return own.text(scrubber.text(_encodable(text)))

    def finished(file: Compared) -> FileDiff:
        diff, kept = file.diff, sorted(room.kept[id(file)])
        lines = _masked_rows(file, kept, scrubbers, variables) if kept else []
        if diff.kind == "values":
            lines = [replace(line, text=clean(line.text)) for line in lines]
        is_masked = any(line.runs and line.op == "+" and HIDDEN in line.text for line in lines)
        notes = [*diff.notes, *([_COMMAND_MASKED] if is_masked else [])]
        return replace(
            diff,
            path=clean(diff.path),
            old_path=clean(diff.old_path),
            notes=list(map(clean, notes)),
            commands=list(map(clean, diff.commands)),
            lines=lines,
            left_out=diff.left_out or _missing(file, lines),
        )

    return replace(
        heading,
        notes=list(map(clean, heading.notes)),
        files=list(map(finished, changed)),
        unchanged=[each for each in map(finished, unchanged) if each.lines],
        places={
            block: [replace(place, path=clean(place.path)) for place in found]
            for block, found in places.items()
            if found
        },
        problem=f"{unlisted:,} more files changed than can be listed." if unlisted else "",
    )


def _encodable(text: str) -> str:
    """A file's name or a JSON escape need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


class _Room:
    def __init__(self) -> None:
        self.kept: dict[int, set[int]] = defaultdict(set)
        self._used: dict[int, int] = defaultdict(int)
        self._left = MAX_SIZE

    def take(self, file: Compared, indexes: Iterable[int]) -> None:
        """Whole lines only: half of a secret would no longer be recognised."""
        key = id(file)
        for index in sorted(set(indexes) - self.kept[key]):
            size = _LINE_SIZE + len(file.rows[index].text)
            if size <= min(self._left, MAX_FILE_SIZE - self._used[key]):
                self.kept[key].add(index)
                self._used[key] += size
                self._left -= size
            elif size < MAX_FILE_SIZE // 100:
                return


def _command_rows(file: Compared) -> Iterator[int]:
    changed = set(file.diff.commands)
    sections = (each for each in file.new.outline.commands if each.name in changed)
    yield from _rows_at(file.rows, [Place("", each.first, each.last) for each in sections])
    yield from (index for index, row in enumerate(file.rows) if row.runs and row.op == "-")


def _changed_rows(rows: list[Line]) -> Iterator[int]:
    for index, row in enumerate(rows):
        if row.op != " ":
            yield from range(max(index - _CONTEXT, 0), min(index + _CONTEXT + 1, len(rows)))


def _rows_at(rows: list[Line], places: Collection[Place]) -> Iterator[int]:
    wanted = {(p.is_old, number) for p in places for number in range(p.first, p.last + 1)}
    for index, row in enumerate(rows if wanted else ()):
        if (True, row.old) in wanted or (False, row.new) in wanted:
            yield index


def _blanks_between(rows: list[Line], kept: Collection[int]) -> Iterator[int]:
    """Left out, the blank line between two blocks would be marked as code that is not shown."""
    return (index + 1 for index in kept if index + 2 in kept and not rows[index + 1].text.strip())


def _missing(file: Compared, lines: list[Line]) -> str:
    if file.new.is_withheld:
        return "It cannot be parsed, so its secrets cannot be told from its code."
    changes = file.diff.added + file.diff.removed
    missing = changes - sum(line.op != " " for line in lines)
    return f"There was no room for {missing:,} of its {changes:,} changed lines." if missing else ""


def _masked_rows(
    file: Compared, kept: list[int], scrubbers: list[Scrubber], variables: Collection[str]
) -> list[Line]:
    rows = [file.rows[index] for index in kept]
    old_names, new_names = (
        names_only(text.text) if file.diff.kind == "values" or text.is_withheld else []
        for text in (file.old, file.new)
    )
    new = file.new.masks(scrubbers)
    old = new if file.old is file.new else file.old.masks(scrubbers)
    hide_replaced(file.rows, old, new, variables)

    def text_of(row: Line) -> str:
        names, number = (old_names, row.old) if row.op == "-" else (new_names, row.new)
        if names:
            return names[number - 1]
        # A line that stays is hidden wherever either side takes it for secret.
        return masked(row.text, [*old.get(row.old - 1, ()), *new.get(row.new - 1, ())])

    return [replace(row, text=text_of(row)) for row in rows]
