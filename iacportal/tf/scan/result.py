"""What a scan stores. It holds names and paths, and never a variable's or a setting's value."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from iacportal.phrases import first_few

FORMAT = 2


class Row(Struct, omit_defaults=True):
    """One way in which a folder is deployed. Its files are given from that folder."""

    # What tells it from the folder's other rows, such as ["prod", "eu-west-1"].
    label: list[str] = []
    name: str = ""  # As the repository calls it, if it does.
    workspace: str = "default"
    var_files: list[str] = []
    backend_files: list[str] = []
    watch_paths: list[str] = []
    engine: str = ""
    engine_version: str = ""
    pinned_version: str = ""  # A version file's, which a stack without a version follows.
    upstreams: list[str] = []  # The keys of other rows.
    notes: list[str] = []
    # Why its first plan would be refused, or might be of the wrong thing.
    problems: list[str] = []
    # These three are problems too, unless a variable set makes up for them.
    missing_variables: list[str] = []
    missing_settings: list[str] = []
    lock_settings: list[str] = []  # Any one of them would make its backend lock.

    def key(self, path: str) -> str:
        """The same in every listing of a scan, even when other rows come and go."""
        workspace = "" if self.workspace == "default" else self.workspace
        var_files = "\n".join(map(printable, self.var_files))
        parts = [path, var_files, *map(printable, (workspace, *self.backend_files, self.name))]
        while len(parts) > 2 and not parts[-1]:
            parts.pop()
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


class Root(Struct):
    path: str
    backend: str = ""  # Its type; empty if none is declared.
    # Those to choose from.
    var_files: list[str] = []
    backend_files: list[str] = []
    is_unit: bool = False
    dependencies: list[str] = []  # A Terragrunt unit's, as folders.
    rows: list[Row] = []  # Format 1 has none.


class Omission(Struct, frozen=True):
    """A folder that has no row, or a setting of another tool that no row carries."""

    kind: Literal["folder", "setting"]
    path: str
    reason: str


def stored(records: Sequence[Struct]) -> Any:
    return _storable(msgspec.to_builtins(records))


def printable(text: str) -> str:
    """A repository can hold text that no database takes."""
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def listed(names: Sequence[str], most: int = 5) -> str:
    return first_few([name[:200] for name in names], most)


def _storable(value: object) -> object:
    if isinstance(value, dict):
        return {name: _storable(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_storable, value))
    return printable(value) if isinstance(value, str) else value
