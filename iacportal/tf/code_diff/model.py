"""The stored form of a diff of code. All of its text is masked."""

from typing import Literal

from msgspec import Struct

FORMAT_VERSION = 1

Op = Literal[" ", "+", "-"]
Status = Literal["added", "removed", "changed", "renamed", "unchanged"]
# Of "values" only the names are shown. The kinds after it have no lines.
Kind = Literal[
    "config", "script", "text", "values", "secret", "state", "binary", "lfs", "link", "submodule"
]


class Base(Struct, frozen=True):
    """An earlier plan of the stack, as its manifest has it."""

    run: int
    commit: str
    path: str
    watched: list[str]
    downloads: dict[str, str] = {}


class Line(Struct, array_like=True, gc=False):
    op: Op
    # Its number on each side, or 0.
    old: int
    new: int
    text: str
    # It is in a provisioner, an external program or a hook.
    runs: bool = False


class FileDiff(Struct, omit_defaults=True):
    path: str
    status: Status
    kind: Kind
    old_path: str = ""
    notes: list[str] = []
    added: int = 0
    removed: int = 0
    lines: list[Line] = []
    # The blocks in which a command is new or different.
    commands: list[str] = []
    # What an approver should have seen of it and cannot, as a sentence.
    left_out: str = ""


class Place(Struct, frozen=True, array_like=True):
    path: str
    first: int
    last: int
    is_old: bool = False

    def holds(self, line: Line) -> bool:
        return self.first <= (line.old if self.is_old else line.new) <= self.last


class CodeDiff(Struct, kw_only=True):
    # Empty for uploaded code.
    commit: str = ""
    # None before the first apply. Then, and if the base is gone, all of the code is listed.
    base_run: int | None = None
    base_commit: str = ""
    base_is_gone: bool = False
    notes: list[str] = []
    files: list[FileDiff] = []
    # The blocks of the plan's resources, in files that did not change.
    unchanged: list[FileDiff] = []
    # By address without instance keys: its block, and then the module calls that lead to it.
    places: dict[str, list[Place]] = {}
    # What is missing besides the files that say so.
    problem: str = ""

    @property
    def left_out(self) -> list[FileDiff]:
        return [each for each in self.files if each.left_out]

    @property
    def is_complete(self) -> bool:
        return not (self.problem or self.left_out)
