"""Which file of the old side became which of the new, and what is to be said of each pair."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from iacportal.tf.code_diff.kinds import is_code
from iacportal.tf.code_diff.model import Status
from iacportal.tf.code_diff.snapshots import Entry, Snapshot

_EXECUTABLE = "100755"


@dataclass(frozen=True)
class Pair:
    old_path: str
    new_path: str
    old: Entry | None
    new: Entry | None

    @property
    def path(self) -> str:
        return self.new_path or self.old_path

    @property
    def files(self) -> list[Entry]:
        return [entry for entry in (self.old, self.new) if entry and entry.is_file]

    @property
    def has_same_content(self) -> bool:
        return len(self.files) == 2 and self.files[0].id == self.files[1].id

    @property
    def status(self) -> Status:
        if not (self.old and self.new):
            return "added" if self.new else "removed"
        if self.old_path != self.new_path:
            return "renamed"
        return "unchanged" if self.old == self.new else "changed"


def pairs_of(old: Snapshot, new: Snapshot, old_folder: str, new_folder: str) -> list[Pair]:
    gone = {path: entry for path, entry in old.entries.items() if path not in new.entries}
    earlier = {path: path for path in new.entries if path in old.entries}
    for path in list(gone) if old_folder != new_folder else ():
        inside = posixpath.relpath(f"/{path}", f"/{old_folder}")
        moved = posixpath.normpath(posixpath.join(new_folder, inside))
        if not inside.startswith("../") and moved in new.entries and moved not in earlier:
            earlier[moved] = path
            del gone[path]
    by_content = {_identity(path, entry): path for path, entry in gone.items() if entry.is_file}
    for path, entry in new.entries.items():
        if path not in earlier and (found := by_content.pop(_identity(path, entry), None)):
            earlier[path] = found
            del gone[found]
    return [
        *(
            Pair(earlier.get(path, ""), path, old.entries.get(earlier.get(path, "")), entry)
            for path, entry in new.entries.items()
        ),
        *(Pair(path, "", entry, None) for path, entry in gone.items()),
    ]


def _identity(path: str, entry: Entry) -> tuple[str, ...]:
    """Another folder or suffix can bring idle text to life, so such code is shown as new."""
    role = (posixpath.dirname(path), posixpath.splitext(path)[1]) if is_code(path) else ()
    return entry.id, *role


def notes_on(pair: Pair, old: Snapshot, new: Snapshot) -> Iterator[str]:
    if not pair.old and pair.path in old.existing:
        yield "It was in the repository before, but the stack did not read it."
    if not pair.new and pair.path in new.existing:
        yield "It is still in the repository, but the stack no longer reads it."
    for verb, side, path, entry in (
        ("was", old, pair.old_path, pair.old),
        ("is", new, pair.new_path, pair.new),
    ):
        if entry and path in side.links:
            yield f"It {verb} a link to {side.links[path]}"
        elif entry and not entry.is_file:
            yield f"It {verb} a submodule at commit {entry.id}."
    was, is_now = (bool(entry and entry.mode == _EXECUTABLE) for entry in (pair.old, pair.new))
    if pair.new and was != is_now:
        yield "It is now executable." if is_now else "It is no longer executable."
