"""Files that are only there for people, and which therefore do not count as a stack's code."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

# What an engine, a version manager or git loads without being told to. No pattern hides these.
_LOADED = re.compile(
    r"\.(?:tf|tofu|hcl|tfvars|tfbackend|tfstate|tftest|tofutest)(?:\.json)?$"
    r"|(?:^|/)\.[^/]*$|(?:^|/)terraform\.d/"
)


class Opened(Struct, frozen=True, order=True, array_like=True):
    """A file or a folder that the code may read."""

    path: str
    # In a folder, only what has a name that ends so.
    ending: str = ""

    def holds(self, path: str) -> bool:
        prefix = "" if self.path == "." else f"{self.path}/"
        if not path.startswith(prefix):
            return path == self.path
        return f"{self.ending}/" in f"{path.removeprefix(prefix)}/"


class Documentation(Struct, frozen=True):
    """Every `*.md` and all that `patterns` match, unless the code may read it."""

    # From the repository's top. One without a slash matches a name at any depth.
    patterns: list[str] = []
    opened: list[Opened] = []

    def covers(self, path: str) -> bool:
        return (
            (path.endswith(".md") or any(_matches(each, path) for each in self.patterns))
            and not _LOADED.search(path)
            and not any(each.holds(path) for each in self.opened)
        )


def _matches(pattern: str, path: str) -> bool:
    """The path itself, or a folder above it."""
    names = path.split("/")
    if "/" not in pattern:
        return any(fnmatchcase(name, pattern) for name in names)
    return _leads_into(pattern.split("/"), names)


def _leads_into(steps: Sequence[str], names: Sequence[str]) -> bool:
    # How many names the steps so far may have used up.
    depths = {0}
    for step in steps:
        if step == "**":
            depths = set(range(min(depths), len(names)))
        else:
            depths = {at + 1 for at in depths if at < len(names) and fnmatchcase(names[at], step)}
        if not depths:
            return False
    return True
