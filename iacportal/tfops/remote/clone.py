"""The user's clone, as their own git sees it."""

import os
import posixpath
import re
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from iacportal.tfops.outcome import Failure

# Git sets them for its hooks. In a submodule, they would still name the outer repository.
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class GitFailure(Failure):
    pass


def git(folder: Path, *arguments: str, stdin: str = "", may_fail: bool = False) -> str:
    env = {name: value for name, value in os.environ.items() if name not in _OF_ONE_REPOSITORY}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments],
            input=os.fsencode(stdin),
            capture_output=True,
            env=env | {"GIT_NO_LAZY_FETCH": "1"},
        )
    except FileNotFoundError:
        raise Failure("git is not installed, or not on PATH.", "Install it.") from None
    if done.returncode > may_fail:
        said = os.fsdecode(done.stderr).strip().partition("\n")[0].removeprefix("fatal: ")
        raise GitFailure(
            f"git cannot read {folder}: {said.rstrip('.')}.",
            "Run this inside a clone of the stack's repository. Only git knows what is ignored.",
        )
    return os.fsdecode(done.stdout)


def find_clone(repository: str, commits: Collection[str]) -> Path:
    """The root of the clone of `repository` that the current folder is in."""
    innermost = _root_of(Path.cwd())
    for root in _outwards(innermost):
        names = map(_name, _remotes(root) or [str(root)])
        if _name(repository) in names or _has_any(root, commits):
            return root
    if not (commits or _remotes(innermost)):  # Nothing to tell by.
        return innermost
    raise Failure(
        f"{innermost} is not a clone of the stack's repository, {repository}.",
        f"Go to one. If this is one after all, run `git remote add portal {repository}`.",
    )


def branch_of(root: Path) -> str:
    """Empty if it is on none."""
    return git(root, "symbolic-ref", "--quiet", "--short", "HEAD", may_fail=True).strip()


def _root_of(folder: Path) -> Path:
    return Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n"))


def _outwards(root: Path) -> Iterator[Path]:
    """A submodule, or a downloaded module, is a repository inside another."""
    yield root
    yield from (folder for folder in root.parents if _is_root(folder))


def _is_root(folder: Path) -> bool:
    try:
        return (folder / ".git").exists() and _root_of(folder) == folder
    except (GitFailure, OSError):
        return False


def _remotes(root: Path) -> list[str]:
    listed = git(root, "config", "-z", "--get-regexp", r"^remote\..*\.url$", may_fail=True)
    return [each.partition("\n")[2] for each in listed.split("\0")[:-1]]


def _name(url: str) -> str:
    """The rest differs between SSH and HTTPS, and for a fork or a mirror."""
    path = posixpath.normpath(url.lower()).removesuffix(".git").rstrip("/")
    return re.split("[/:]", path)[-1]


def _has_any(root: Path, commits: Collection[str]) -> bool:
    asked = "".join(f"{commit}\n" for commit in commits)
    return "commit" in git(root, "cat-file", "--batch-check=%(objecttype)", stdin=asked).split()
