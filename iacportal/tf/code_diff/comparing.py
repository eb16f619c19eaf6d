"""Reading, parsing and aligning both sides. It needs no plan, so it can run beside the engine."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import get_args

from iacportal.tf.code_diff import kinds
from iacportal.tf.code_diff.model import FileDiff, Kind, Line
from iacportal.tf.code_diff.pairing import Pair, notes_on, pairs_of
from iacportal.tf.code_diff.snapshots import Entry, Snapshot, contents_of
from iacportal.tf.code_diff.texts import Text
from iacportal.tf.formats.jsontext import leaf_texts
from iacportal.tf.language.configfile import read_var_file

MAX_FILE_BYTES = 2**20
MAX_READ_BYTES = 6 * 2**20
# Aligning lines takes up to the product of their numbers.
_MAX_ALIGNED = 4000**2

_CODE = ("config", "script")
WITH_LINES = (*_CODE, "text", "values")
_KINDS: tuple[Kind, ...] = get_args(Kind)
_ABSENT = Text(b"")


@dataclass(frozen=True, kw_only=True)
class Side:
    snapshot: Snapshot
    # The stack's own folder, and for a Terragrunt unit that of its source.
    folders: list[str]


@dataclass
class Compared:
    """Its texts and rows still hold their secrets."""

    diff: FileDiff
    old: Text = _ABSENT
    new: Text = _ABSENT
    rows: list[Line] = field(default_factory=list)


@dataclass(frozen=True)
class Comparison:
    old: Side
    new: Side
    # Commands first, then other code, then data.
    files: list[Compared]
    secret_variables: set[str]
    # What either side declares to be secret. The job's scrubber may never have seen the old ones.
    secrets: list[str]


def compare(
    old: Side,
    new: Side,
    *,
    given_files: Collection[str],
    variables: Collection[str],
    secret_variables: Collection[str],
) -> Comparison:
    pairs = pairs_of(old.snapshot, new.snapshot, old.folders[0], new.folders[0])
    links: dict[str, list[str]] = defaultdict(list)
    for snapshot in (old.snapshot, new.snapshot):
        for link in snapshot.links.keys() & snapshot.entries.keys():
            links[snapshot.resolve(link)].append(link)
    names = {pair: [pair.path, *links[pair.path]] for pair in pairs}
    pairs = [pair for pair in pairs if pair.status != "unchanged" or _config_name(names[pair])]
    pairs.sort(key=lambda pair: _reading_order(pair, names[pair], new.folders))
    contents = contents_of(_within_limits(pairs))

    def text_of(entry: Entry | None, paths: list[str]) -> Text:
        if entry is None or not entry.is_file or entry.id not in contents:
            return _ABSENT
        return Text(contents[entry.id], config_name=_config_name(paths))

    files = []
    for pair in pairs:
        file = Compared(_heading(pair, old.snapshot, new.snapshot))
        if all(entry.id in contents for entry in pair.files):
            file.new = text_of(pair.new, names[pair])
            is_same = pair.status == "unchanged"
            file.old = file.new if is_same else text_of(pair.old, [pair.old_path, *names[pair]])
        elif not pair.has_same_content:
            size = max(entry.size for entry in pair.files)
            why = "It is too large" if size > MAX_FILE_BYTES else "There was no room for it"
            file.diff.left_out = f"{why} ({size:,} bytes)."
        files.append(file)

    texts = {text for file in files for text in (file.old, file.new)}
    declared = [each for text in texts for each in text.outline.variables.items()]
    clues = kinds.Clues(
        given_files={side.snapshot.resolve(path) for side in (old, new) for path in given_files},
        variables={*variables, *dict(declared)},
        secret_variables={*secret_variables, *(name for name, is_marked in declared if is_marked)},
        unit_code="".join(f.old.text + f.new.text for f in files if kinds.is_hcl(f.diff.path)),
    )
    for pair, file in zip(pairs, files, strict=True):
        _examine(file, [*names[pair], pair.old_path], clues)
    files.sort(key=lambda file: (not file.diff.commands, _KINDS.index(file.diff.kind)))
    secrets = [secret for text in texts for secret in text.secrets]
    return Comparison(old, new, files, set(clues.secret_variables), secrets)


def _config_name(paths: list[str]) -> str:
    return next((path for path in paths if kinds.is_config(path) or kinds.is_hcl(path)), "")


def _reading_order(pair: Pair, names: list[str], folders: list[str]) -> tuple[object, ...]:
    is_own = (posixpath.dirname(pair.path) or ".") in folders
    is_code = any(map(kinds.is_code, names))
    return not is_code, pair.status == "unchanged", not is_own, pair.path


def _within_limits(pairs: list[Pair]) -> Iterator[Entry]:
    room = MAX_READ_BYTES
    for pair in pairs:
        sizes = {entry.id: entry.size for entry in pair.files}.values()
        if max(sizes, default=0) <= MAX_FILE_BYTES and sum(sizes) <= room:
            room -= sum(sizes)
            yield from pair.files


def _heading(pair: Pair, old: Snapshot, new: Snapshot) -> FileDiff:
    kind: Kind = "config" if _config_name([pair.path]) else "text"
    if not pair.files:
        kind = "link" if pair.path in new.links or pair.old_path in old.links else "submodule"
    diff = FileDiff(pair.path, pair.status, kind, notes=list(notes_on(pair, old, new)))
    if pair.status == "renamed":
        diff.old_path = pair.old_path
    if pair.path in new.unreadable_submodules:
        diff.left_out = "The files of this submodule could not be read."
    elif pair.old_path in old.unreadable_submodules:
        diff.notes.append("Its earlier files could not be read, so all of them are shown as new.")
    return diff


def _examine(file: Compared, paths: list[str], clues: kinds.Clues) -> None:
    diff, texts = file.diff, {file.old, file.new} - {_ABSENT}
    if not texts:
        return
    found = {text: kinds.kind_of(paths, text.content, text.text, clues) for text in texts}
    # The stricter kind counts, but what a file once was must not hide the code that it is now.
    diff.kind = max(
        (kind for text, kind in found.items() if text.lines), key=_KINDS.index, default="text"
    )
    if found.get(file.new) in _CODE and diff.kind not in (*_CODE, "text"):
        diff.kind, file.old = found[file.new], _ABSENT
        diff.notes.append("What it held before is not shown.")
    for text in texts:
        if found[text] == "values":
            assigned = read_var_file(diff.path, text.text.encode())
            text.secrets += leaf_texts(
                [a.value for a in assigned if a.name in clues.secret_variables]
            )
        elif diff.kind in WITH_LINES:
            text.find_secrets(clues.secret_variables)
    if diff.kind not in _CODE and kinds.mixes_in_a_command(paths, file.new.text):
        diff.left_out = "It has a command, which cannot be told from its values."
    if diff.kind in WITH_LINES:
        _align(file)
    elif file.old.content != file.new.content:
        _describe(file)


def _align(file: Compared) -> None:
    diff, old, new = file.diff, file.old, file.new
    file.rows = list(_rows(old.lines, new.lines))
    diff.added, diff.removed = (sum(row.op == op for row in file.rows) for op in "+-")
    if old.lines and new.lines and old.content != new.content:
        if old.lines == new.lines:
            diff.notes.append("Only its line endings or its encoding changed.")
        elif (b"\r\n" in old.content) != (b"\r\n" in new.content):
            diff.notes.append("Its line endings changed too.")
    was, now = (
        {n: each.name for each in text.outline.commands for n in range(each.first, each.last + 1)}
        for text in (old, new)
    )
    changed = []
    for row in file.rows:
        name = was.get(row.old) if row.op == "-" else now.get(row.new)
        row.runs = bool(name)
        # Lines that stay can also come to life, when a comment or a heredoc around them goes.
        if name and (row.op != " " or row.old not in was):
            changed.append(name)
    remaining = set(now.values())
    diff.commands = [name for name in dict.fromkeys(changed) if name in remaining]


def _rows(old: Sequence[str], new: Sequence[str]) -> Iterator[Line]:
    head = _common(old, new)
    tail = _common(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    middle = []
    if before and after and len(before) * len(after) <= _MAX_ALIGNED:
        blocks = SequenceMatcher(None, before, after).get_matching_blocks()
        middle = [(head + i, head + j, size) for i, j, size in blocks]
    at_old = at_new = 0
    for i, j, size in [(0, 0, head), *middle, (len(old) - tail, len(new) - tail, tail)]:
        yield from (Line("-", n + 1, 0, old[n]) for n in range(at_old, i))
        yield from (Line("+", 0, n + 1, new[n]) for n in range(at_new, j))
        yield from (Line(" ", i + n + 1, j + n + 1, new[j + n]) for n in range(size))
        at_old, at_new = i + size, j + size


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _describe(file: Compared) -> None:
    diff = file.diff
    if diff.kind == "binary":
        sizes = [f"{len(text.content):,}" for text in (file.old, file.new) if text is not _ABSENT]
        diff.notes.append(f"{' → '.join(sizes)} bytes.")
    if diff.kind in ("binary", "lfs") and kinds.is_code(diff.path) and diff.status != "removed":
        diff.left_out = "It is named like code, but is binary or kept in Git LFS."
    if diff.kind == "state" and kinds.is_code(diff.path) and diff.status != "removed":
        diff.left_out = "It is named like code, but reads like a state."
