"""The watched files of one commit, with those in its submodules."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from iacportal.git import GitCanceled, GitError, Remote
from iacportal.git.links import follow
from iacportal.git.tree import FOLDER_MODE, LINK_MODE, SUBMODULE_MODE

# Given a repository, one of its commits and a submodule's path there.
OpenSubmodule = Callable[[Remote, str, str], Remote | None]


@dataclass(frozen=True)
class Entry:
    mode: str
    id: str
    size: int
    remote: Remote = field(compare=False)
    commit: str = field(compare=False)

    @property
    def is_file(self) -> bool:
        return self.mode not in (LINK_MODE, SUBMODULE_MODE)


@dataclass
class Snapshot:
    entries: dict[str, Entry] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    # Also what the stack does not read.
    existing: set[str] = field(default_factory=set)
    unreadable_submodules: set[str] = field(default_factory=set)

    def leave_out(self, is_unread: Callable[[str], bool]) -> None:
        self.entries = {p: e for p, e in self.entries.items() if not (e.is_file and is_unread(p))}

    def resolve(self, path: str) -> str:
        return follow(path, self.links).end or path


def snapshot_of(
    remote: Remote, commit: str, watched: Collection[str], open_submodule: OpenSubmodule
) -> Snapshot:
    snapshot, roots = Snapshot(), set(watched)

    def add(remote: Remote, commit: str, prefix: str, is_whole: bool) -> None:
        tree = remote.tree(commit)
        snapshot.links |= {prefix + link: target for link, target in tree.links.items()}
        covered = {""} if is_whole else set()
        for own, mode in tree.modes.items():
            path = prefix + own
            snapshot.existing.add(path)
            if is_read := path in roots or posixpath.dirname(own) in covered:
                covered.add(own)
            is_entered = mode == SUBMODULE_MODE and any(r.startswith(f"{path}/") for r in roots)
            if mode == FOLDER_MODE or not (is_read or is_entered):
                continue
            object_id = tree.ids[own]
            snapshot.entries[path] = Entry(mode, object_id, tree.sizes[object_id], remote, commit)
            if mode != SUBMODULE_MODE:
                continue
            try:
                if inner := open_submodule(remote, commit, own):
                    add(inner, object_id, f"{path}/", is_read)
            except GitCanceled:
                raise
            except GitError:
                snapshot.unreadable_submodules.add(path)

    add(remote, commit, "", "." in roots)
    return snapshot


def contents_of(entries: Iterable[Entry]) -> dict[str, bytes]:
    """By object ID, with one git process for each repository."""
    by_remote: dict[Remote, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_remote[entry.remote].append(entry)
    contents: dict[str, bytes] = {}
    for remote, wanted in by_remote.items():
        contents |= remote.read(wanted[0].commit, {each.id: each.id for each in wanted})
    return contents
