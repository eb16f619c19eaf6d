"""One repository: fetching it, checking it out, and telling what changed in it."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeVar

from iacportal.git.access import HostAccess
from iacportal.git.cache import Cache, GitConfig
from iacportal.git.checkout import CheckedOut, Checkout, CheckoutOptions
from iacportal.git.documentation import Documentation
from iacportal.git.errors import GitError, GitFailed, RefMissing
from iacportal.git.lfs import LfsStore
from iacportal.git.lfs_download import LfsServer
from iacportal.git.tree import (
    FOLDER_MODE,
    Commit,
    Tree,
    read_changed_paths,
    read_files,
    read_log,
    read_submodule_urls,
    read_tree,
)
from iacportal.git.validation import (
    clean_path,
    clean_ref,
    clean_url,
    join_url,
    url_server,
    url_transport,
)
from iacportal.sandbox import Sandbox, remove_tree

T = TypeVar("T")

COMMIT_ID = re.compile(r"[0-9a-fA-F]{40}")
SHORT_COMMIT_ID = re.compile(r"[0-9a-fA-F]{7,39}")
# They go on a command line. Any more count as code.
_MOST_EXCLUDED = 2000


class Remote:
    """Every method fetches what this worker lacks, so they can be called in any order."""

    def __init__(
        self,
        url: str,
        *,
        config: GitConfig,
        access: Sequence[HostAccess] = (),
        canceled: Callable[[], bool] = lambda: False,
    ) -> None:
        self.url = clean_url(url, local_roots=config.local_roots)
        self.config = replace(config, own_url=config.own_url or self.url)
        self._access, self._canceled = access, canceled
        self._cache = Cache(self.url, self.config, access, canceled)
        self._trees: dict[str, Tree] = {}
        self._branches: dict[str, str] = {}

    def fetch(self, ref: str) -> Commit:
        """The commit that a branch, tag or commit id names in the repository now."""
        ref = clean_ref(ref)
        with self._cache.locked():
            try:
                return self._fetch(ref)
            except GitFailed:
                self._cache.reset()
                return self._fetch(ref)

    def branches(self, folder: str) -> dict[str, str]:
        """The head of each branch whose name starts with `folder/`, by the rest of its name."""
        folder = clean_ref(folder)
        kept = f"refs/listed/{folder}"
        with self._cache.locked():
            self._cache.fetch(f"refs/heads/{folder}/*:{kept}/*")
            listed = self._cache.git("for-each-ref", "--format=%(refname) %(objectname)", kept)
        lines = listed.decode(errors="replace").split("\n")[:-1]
        return dict(line.removeprefix(f"{kept}/").rsplit(" ", 1) for line in lines)

    def checkout(
        self, commit: str, dest: Path, options: CheckoutOptions | None = None
    ) -> CheckedOut:
        """Write the commit's files, submodules, LFS files and `.git` to `dest`."""
        return Checkout(self, commit, dest, options or CheckoutOptions()).write()

    def branch_at(self, commit: str) -> str:
        """The branch as whose head `fetch` gave this commit, or nothing."""
        return self._branches.get(commit, "")

    def watch(
        self, commit: str, paths: Iterable[str], without: Documentation | None = None
    ) -> dict[str, str]:
        """Object ids ("" if absent) of `paths` and of their links' targets.

        Equal results for two commits mean that those paths have equal content.
        """
        return self.tree(commit).watch(map(clean_path, paths), without)

    def files(self, commit: str) -> list[str]:
        """The paths of the commit's files and links. A submodule counts as one file."""
        paths = self.tree(commit).ids
        folders = {path.rpartition("/")[0] or "." for path in paths}
        return [path for path in paths if path not in folders]

    def commits(
        self,
        commit: str,
        *,
        since: str | None,
        paths: Iterable[str],
        without: Documentation | None = None,
        limit: int = 1000,
    ) -> list[Commit]:
        """Commits after `since` that changed `paths`, newest first; all, if `since` is gone."""
        tree = self.tree(commit)
        changed = sorted({tree.holder(path) for path in self.watch(commit, paths)})
        after = [f"^{_commit_id(since)}"] if since else []
        # The option covers only what follows it, so `commit` itself must be there.
        args = [f"--max-count={limit}", "--date-order", commit, "--ignore-missing", *after]

        def read() -> list[Commit]:
            specs = [f":(literal){path}" for path in changed]
            if without:
                touched = read_changed_paths(self._cache, *args, "--", *changed)
                specs += (f":(literal,exclude){path}" for path in _documents(touched, without))
            return read_log(self._cache, *args, "--", *specs, env={"GIT_LITERAL_PATHSPECS": "0"})

        return self._reading(commit, read)

    def tree(self, commit: str) -> Tree:
        if commit not in self._trees:
            self._trees[commit] = self._reading(commit, lambda: read_tree(self._cache, commit))
        return self._trees[commit]

    def read(self, commit: str, ids: Mapping[str, str]) -> dict[str, bytes]:
        """The content of some of the commit's files, given their ids under any names."""
        return self._reading(commit, lambda: read_files(self._cache, ids))

    def merge_base(self, one: str, other: str) -> str | None:
        """The newest commit in the history of both. None if they have none in common."""
        self.tree(one)
        # Unlike `merge-base`, this does not fail when there is none.
        listed = self._reading(
            other, lambda: self._cache.git("rev-parse", f"{one}...{other}", "--")
        )
        return next((line[1:] for line in listed.decode().split() if line[0] == "^"), None)

    def write_files(self, commit: str, folder: Path, *, without: Collection[str]) -> None:
        """The committed bytes, with an empty folder for each submodule."""
        tree = self.tree(commit)

        def write() -> None:
            folder.mkdir(parents=True, exist_ok=True)
            env = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(self._scratch() / "index")}
            # A worker's disk is never Windows's, whose rules refuse more names.
            git = partial(self._cache.git, "-c", "core.protectNTFS=false", env=env)
            if not without:
                git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
                return
            entries = (
                f"{mode} {tree.ids[path]}\t{path}\0"
                for path, mode in tree.modes.items()
                if mode != FOLDER_MODE and path not in without
            )
            git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)))
            git("checkout-index", "--all", "--force")

        self._reading(commit, write)

    def write_pack(self, commit: str, ids: Iterable[str], folder: Path) -> None:
        """Those of the commit's objects, and nothing that they were stored with."""
        wanted = "".join(f"{each}\n" for each in sorted(ids)).encode()

        def write() -> None:
            # Git can write a pack only to the disk that its repository is on.
            scratch = self._scratch()
            quickly = ["-c", "core.fsync=none", "pack-objects", "--quiet", "--window=0"]
            self._cache.git(*quickly, str(scratch / "pack"), stdin=wanted)
            for path in scratch.iterdir():
                shutil.move(path, folder / path.name)

        self._reading(commit, write)

    def submodule_urls(self, commit: str) -> Mapping[str, str]:
        tree = self.tree(commit)
        return self._reading(commit, lambda: read_submodule_urls(self._cache, tree))

    def submodule(self, url: str, admit: Callable[[str, int], bool]) -> "Remote":
        submodule = self.related(url, self._access)
        server = url_server(submodule.url)
        if server and server != url_server(self.config.own_url):
            submodule._cache.may_redirect = admit(*server)
        return submodule

    def related(self, url: str, access: Sequence[HostAccess]) -> "Remote":
        """Another repository, whose address this one has chosen."""
        url = join_url(self.url, url)
        if url_transport(url) == "local" and url_transport(self.url) != "local":
            raise GitError(
                "A repository on another host cannot take files from the worker's disk. "
                "Give an HTTPS or SSH address."
            )
        return Remote(url, config=self.config, access=access, canceled=self._canceled)

    def lfs(self, settings: bytes, sandbox: Sandbox | None) -> LfsStore:
        server = LfsServer(self.url, settings, self._access, sandbox, self.config, self._canceled)
        return LfsStore(
            self._cache.home / "lfs",
            server.download,
            limit=self.config.checkout_bytes,
            local=self.url if url_transport(self.url) == "local" else "",
        )

    def _fetch(self, ref: str) -> Commit:
        if COMMIT_ID.fullmatch(ref) or ref.startswith("refs/"):
            candidates = [ref]
        else:
            # Git itself tries the tag first, which would let a tag pose as the tracked branch.
            candidates = [f"refs/heads/{ref}", f"refs/tags/{ref}"]
        for candidate in candidates:
            # Flat names, since a branch `a` may give way to a branch `a/b`.
            kept_as = f"refs/fetched/{hashlib.sha256(candidate.encode()).hexdigest()}"
            with suppress(RefMissing):
                self._cache.fetch(f"{candidate}:{kept_as}")
                commit = read_log(self._cache, "-1", f"{kept_as}^{{commit}}", "--")[0]
                if candidate.startswith("refs/heads/"):
                    self._branches[commit.id] = candidate.removeprefix("refs/heads/")
                return commit
        if COMMIT_ID.fullmatch(ref) or SHORT_COMMIT_ID.fullmatch(ref):
            # No server resolves a short id, and some serve a commit only as part of a branch.
            self._cache.fetch("refs/heads/*:refs/all/heads/*", "refs/tags/*:refs/all/tags/*")
            with suppress(GitFailed):
                return read_log(self._cache, "-1", f"{ref}^{{commit}}", "--")[0]
        raise RefMissing(
            f"{self.url} has no branch, tag or commit {ref!r}. Check the name, or push it."
        )

    def _reading(self, commit: str, read: Callable[[], T]) -> T:
        """Call `read`, first on the cache as it is, then with the commit fetched, then afresh."""
        commit = _commit_id(commit)
        with self._cache.locked():
            with suppress(GitFailed):
                return read()
            with suppress(GitFailed):
                self._fetch(commit)
                return read()
            self._cache.reset()
            self._fetch(commit)
            return read()

    def _scratch(self) -> Path:
        scratch = self._cache.home / "scratch"
        remove_tree(scratch)
        scratch.mkdir()
        return scratch


def _documents(paths: set[str], documentation: Documentation) -> list[str]:
    # Excluding a name that was once a folder's would exclude the code that it held.
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents}
    return sorted(filter(documentation.covers, paths - folders))[:_MOST_EXCLUDED]


def _commit_id(text: str) -> str:
    if not COMMIT_ID.fullmatch(text):
        raise GitError(f"{text!r} is not a commit id. Give all 40 of its characters.")
    return text
