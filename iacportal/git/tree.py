"""Commits and their content, as git's objects describe them."""

import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePosixPath

from iacportal.git.cache import Cache
from iacportal.git.command import read_settings
from iacportal.git.documentation import Documentation
from iacportal.git.errors import GitFailed
from iacportal.git.links import follow

FOLDER_MODE = "040000"
LINK_MODE = "120000"
SUBMODULE_MODE = "160000"

FIELDS = ("%H", "%an", "%ae", "%at", "%s")
LATEST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
# A zip holds no earlier time, and git's index no much later one.
FILE_TIMES = [int(datetime(year, 1, 2, tzinfo=UTC).timestamp()) for year in (1980, 2100)]
COMMITTED_AT = re.compile(rb"^committer .*> ([0-9]{1,20}) ", re.MULTILINE)
MAX_NAME_BYTES = 255
MAX_PATH_BYTES = 3000  # The kernel's 4,096, less room for the way to a job's folder.


@dataclass(frozen=True)
class Tree:
    ids: dict[str, str]  # of every file, folder, link and submodule; the root is "."
    links: dict[str, str]  # their targets
    submodules: dict[str, str]  # their pinned commits
    size: int
    sizes: dict[str, int]  # by object id
    modes: dict[str, str]  # of all but the root, each folder before its content
    repeated: set[str]  # paths that a damaged tree has twice
    time: int  # for its files: when it was committed

    def watch(self, paths: Iterable[str], without: Documentation | None = None) -> dict[str, str]:
        """The id of each path, and of everything that its links make it depend on."""
        watched: dict[str, str] = {}
        pending, followed = list(paths), set()
        while pending:
            if (path := pending.pop()) in followed:
                continue
            followed.add(path)
            route = follow(path, self.links)
            found = path if path in self.ids else self.holder(route.end or "")
            if without and found in self.folders:
                watched[path] = self._id_without(found, without)
            else:
                watched[path] = self.ids.get(found, "")
            watched |= {link: self.ids[link] for link in route.links}
            if route.end == path:
                pending += self._links_under(path)
            elif route.end:
                pending.append(route.end)
        return dict(sorted(watched.items()))

    def holder(self, path: str) -> str:
        """The submodule that `path` is in, or else `path` itself."""
        above = map(str, PurePosixPath(path).parents)
        return next((folder for folder in above if folder in self.submodules), path)

    def resolve(self, path: str) -> str | None:
        """Where `path` leads through links and `..`. None if that is outside the repository."""
        return follow(path, self.links).end

    @cached_property
    def folders(self) -> dict[str, list[str]]:
        """The names in each folder."""
        folders: dict[str, list[str]] = {}
        for path in self.ids.keys() - {"."}:
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder or ".", []).append(name)
        return folders

    @cached_property
    def files(self) -> set[str]:
        """The regular ones."""
        return {path for path, mode in self.modes.items() if mode.startswith("100")}

    @cached_property
    def unwritable(self) -> set[str]:
        """The paths at which git would give up a whole checkout."""
        found: set[str] = set()
        for path in self.modes:
            folder, _, name = path.rpartition("/")
            if (
                (folder and (folder in found or self.modes.get(folder) != FOLDER_MODE))
                or path.startswith("/")
                or path in self.repeated
                or name.lower() in ("", ".", "..", ".git")
                or len(os.fsencode(name)) > MAX_NAME_BYTES
                or len(os.fsencode(path)) > MAX_PATH_BYTES
                or (path in self.links and not _can_link(path, self.links[path]))
            ):
                found.add(path)
        return found

    def file_id(self, path: str) -> str | None:
        """The id of the file that `path` leads to, if it leads to one."""
        end = self.resolve(path)
        if end is None or end in self.folders or end in self.submodules:
            return None
        return self.ids.get(end)

    def _id_without(self, top: str, documentation: Documentation) -> str:
        """The id that git would give the folder without its documents. Empty if nothing is left."""
        folders = [top]
        for folder in folders:
            folders += (path for path in self._paths_in(folder) if path in self.folders)
        ids: dict[str, str] = {}
        for folder in reversed(folders):
            entries = {}
            for path in self._paths_in(folder):
                kept = ids.get(path, self.ids[path])
                if kept and not (path in self.files and documentation.covers(path)):
                    name, mode = os.fsencode(path.rpartition("/")[2]), self.modes[path]
                    entry = b"%b %b\0%b" % (mode.lstrip("0").encode(), name, bytes.fromhex(kept))
                    entries[name + b"/" if mode == FOLDER_MODE else name] = entry
            content = b"".join(entries[name] for name in sorted(entries))
            stored = b"tree %d\0%b" % (len(content), content)
            ids[folder] = hashlib.sha1(stored, usedforsecurity=False).hexdigest() if entries else ""
        return ids[top]

    def _paths_in(self, folder: str) -> Iterator[str]:
        return (name if folder == "." else f"{folder}/{name}" for name in self.folders[folder])

    def _links_under(self, folder: str) -> Iterator[str]:
        return (link for link in self.links if folder == "." or link.startswith(f"{folder}/"))


def _can_link(path: str, target: str) -> bool:
    is_target = "\0" not in target and 0 < len(os.fsencode(target)) <= MAX_PATH_BYTES
    return is_target and ".gitmodules" not in path.lower().split("/")


def read_tree(cache: Cache, commit: str) -> Tree:
    ids, link_ids, submodules, sizes, size = {}, {}, {}, {}, 0
    modes: dict[str, str] = {}
    repeated = set()
    for line in os.fsdecode(cache.git("ls-tree", "-rtlz", commit)).split("\0")[:-1]:
        facts, _, path = line.partition("\t")
        mode, _, ids[path], length = facts.split()
        if path in modes:
            repeated.add(path)
        modes[path] = mode
        sizes[ids[path]] = int(length) if length.isdigit() else 0
        size += sizes[ids[path]]
        if mode == LINK_MODE:
            link_ids[path] = ids[path]
        elif mode == SUBMODULE_MODE:
            submodules[path] = ids[path]

    names = [f"{commit}^{{tree}}", commit, *link_ids.values()]
    (ids["."], _), (_, header), *targets = _read_objects(cache, names)
    committed = COMMITTED_AT.search(header)
    time = sorted([*FILE_TIMES, int(committed[1]) if committed else 0])[1]
    links = {path: os.fsdecode(target) for path, (_, target) in zip(link_ids, targets, strict=True)}
    return Tree(ids, links, submodules, size, sizes, modes, repeated, time)


def read_submodule_urls(cache: Cache, tree: Tree) -> Mapping[str, str]:
    """By path. Like git, leave out those that .gitmodules omits or marks `update = none`."""
    if not tree.submodules or ".gitmodules" not in tree.ids:
        return {}
    content = read_files(cache, {"": tree.ids[".gitmodules"]})[""]
    sections: dict[str, dict[str, str]] = {}
    for name, value in read_settings(content, ".gitmodules").items():
        section, _, key = name.rpartition(".")
        sections.setdefault(section, {})[key] = value
    return {
        section["path"]: section.get("url", "")
        for section in sections.values()
        if section.get("path") in tree.submodules and section.get("update") != "none"
    }


def read_files(cache: Cache, ids: Mapping[str, str]) -> dict[str, bytes]:
    objects = _read_objects(cache, list(ids.values()))
    return {name: content for name, (_, content) in zip(ids, objects, strict=True)}


@dataclass(frozen=True)
class Commit:
    id: str
    author_name: str
    author_email: str
    time: datetime
    subject: str


def read_log(cache: Cache, *args: str, env: Mapping[str, str] = {}) -> list[Commit]:
    output = cache.git("log", "-z", f"--format={'%x00'.join(FIELDS)}", *args, env=env)
    values = output.decode(errors="replace").split("\0")[:-1]
    return [_commit(*values[at : at + len(FIELDS)]) for at in range(0, len(values), len(FIELDS))]


def read_changed_paths(cache: Cache, *args: str) -> set[str]:
    """The files that any commit of that log has changed, on any side of a merge."""
    names = ["--name-only", "--no-renames", "--full-history", "--root", "-m"]
    return set(os.fsdecode(cache.git("log", "-z", "--format=", *names, *args)).split("\0")) - {""}


def _read_objects(cache: Cache, names: list[str]) -> Iterator[tuple[str, bytes]]:
    stream = io.BytesIO(cache.git("cat-file", "--batch", stdin="\n".join([*names, ""]).encode()))
    for name in names:
        object_id, *_, length = stream.readline().decode().split()
        if not length.isdigit():
            raise GitFailed(f"The repository lacks the object {name}. Check it with `git fsck`.")
        yield object_id, stream.read(int(length) + 1)[:-1]


def _commit(commit_id: str, name: str, email: str, timestamp: str, subject: str) -> Commit:
    # An author can write any date into a commit, or none.
    time = datetime.fromtimestamp(min(int(timestamp or 0), LATEST_TIME), UTC)
    return Commit(commit_id, name, email, time, subject)
