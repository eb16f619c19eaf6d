"""Which of a clone's files are uploaded, as they are on disk."""

import os
import re
import stat
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from iacportal.code_upload import MAX_FILES, Entry, require_within
from iacportal.tfops.remote.clone import git

_ENGINES_OWN = {".git", ".terraform", ".terragrunt-cache", "terraform.tfstate.d"}
_STATE_OR_PLAN = re.compile(r"(^|\.)(tfstate|tfplan)($|[^a-z])|\.tfops\.json$")
_CODE = (".tf", ".tofu", ".tf.json", ".tofu.json", ".hcl", ".tfvars", ".tftpl", ".sh", ".py")
# The keys with which a state starts, and what `show -json` prints of a plan or a state.
_MARKS = (
    {b"serial", b"lineage"},
    {b"format_version", b"terraform_version"},
    {b"format_version", b"planned_values"},
)
_KEY = re.compile(rb'"(\w+)"\s*:')
_JSON_START = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*\{")
# A saved plan is a zip whose first entry has this name.
_PLAN_START = re.compile(rb"PK\x03\x04.{22}\x06\x00..tfplan", re.DOTALL)
_HEAD_BYTES = 1024


class WorkingTree:
    """Tracked and untracked files, without ignored and deleted ones. No link is followed."""

    def __init__(self, root: Path, max_bytes: int) -> None:
        """Raises `UploadError` if they are too large or too many."""
        self.root = root
        self.sizes: dict[str, int] = {}
        # States and plans that git does not ignore.
        self.withheld: list[str] = []
        self.absent_submodules: list[str] = []
        self._is_folder = cache(self._is_real_folder)
        data_folder = Path(os.environ.get("TF_DATA_DIR", "")).name
        self._unwanted = _ENGINES_OWN | {data_folder.lower()}
        listed = dict(self._listed(""))
        if len(listed) > 2 * MAX_FILES:  # Looking into each would only delay the refusal.
            require_within({path: found.st_size for path, found in listed.items()}, max_bytes)
        for path, found in listed.items():
            if stat.S_ISREG(found.st_mode) and self._is_state_or_plan(path):
                self.withheld.append(path)
            else:
                self.sizes[path] = found.st_size
        require_within(self.sizes, max_bytes)

    def entries(self) -> Iterator[Entry]:
        for path in self.sizes:
            place = self.root / path
            if place.is_symlink():
                yield Entry(path, "link", os.fsencode(place.readlink()))
            else:
                runs = place.stat().st_mode & stat.S_IXUSR
                yield Entry(path, "executable" if runs else "file", place.read_bytes())

    def _listed(self, prefix: str) -> Iterator[tuple[str, os.stat_result]]:
        folder = self.root / prefix
        tracked = dict(_staged(folder))
        untracked = git(folder, "ls-files", "-z", "--others", "--exclude-standard")
        for name in sorted({*tracked, *(each.rstrip("/") for each in untracked.split("\0")[:-1])}):
            path = prefix + name
            if not self._unwanted.isdisjoint(path.lower().split("/")):
                continue
            # A tracked file's folder may have become a link, to anywhere.
            if not self._is_folder(path.rpartition("/")[0]):
                continue
            try:
                found = (self.root / path).lstat()
            except FileNotFoundError:
                continue
            if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                yield path, found
            elif stat.S_ISDIR(found.st_mode) and (self.root / path / ".git").exists():
                inside = dict(self._listed(f"{path}/"))
                # Git does not look into a repository that is no submodule.
                ignored = set() if name in tracked else _ignored(folder, prefix, list(inside))
                yield from (each for each in inside.items() if each[0] not in ignored)
            elif tracked.get(name) == "160000":
                self.absent_submodules.append(path)

    def _is_real_folder(self, path: str) -> bool:
        place = self.root / path
        return not path or (
            self._is_folder(path.rpartition("/")[0]) and place.is_dir() and not place.is_symlink()
        )

    def _is_state_or_plan(self, path: str) -> bool:
        """By content too, since both can be saved under any name."""
        name = path.rpartition("/")[2].lower()
        if name.endswith(_CODE):
            return False
        if _STATE_OR_PLAN.search(name):
            return True
        with (self.root / path).open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if _PLAN_START.match(head):
            return True
        text = head.replace(b"\0", b"")  # PowerShell writes UTF-16.
        keys = set(_KEY.findall(text)) if _JSON_START.match(text) else set()
        return any(marks <= keys for marks in _MARKS)


def _staged(folder: Path) -> Iterator[tuple[str, str]]:
    """Each tracked path, with its mode."""
    for line in git(folder, "ls-files", "-z", "--stage").split("\0")[:-1]:
        facts, _, name = line.partition("\t")
        yield name, facts.split()[0]


def _ignored(folder: Path, prefix: str, paths: list[str]) -> set[str]:
    asked = "".join(f"{path.removeprefix(prefix)}\0" for path in paths)
    listed = git(folder, "check-ignore", "-z", "--no-index", "--stdin", stdin=asked, may_fail=True)
    return {prefix + name for name in listed.split("\0")[:-1]}
