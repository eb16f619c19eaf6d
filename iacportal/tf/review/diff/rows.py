from typing import Literal

from msgspec import Struct

Op = Literal["add", "remove", "update", "move", "same", "skip"]
Kind = Literal["value", "object", "list", "text", "line"]

UNKNOWN_TEXT = "(known after apply)"

_SIGNS = {"add": "+", "remove": "-", "update": "~", "move": "↕"}


class Segment(Struct, array_like=True, frozen=True, gc=False):
    text: str
    changed: bool


class Row(Struct, omit_defaults=True, gc=False):
    """One line of a diff. An object, list or text is followed by its parts, one level deeper.

    A `value` row has JSON literals in `before` and `after`, and a `line` row plain text; a side
    that does not exist is None. A `same` row is context. A `skip` row stands for `count`
    unchanged parts, and says so in `note`.
    """

    depth: int
    key: str  # An attribute's name, "[2]" for a list item, empty for a line or a skip.
    op: Op
    before: str | None = None
    after: str | None = None
    kind: Kind = "value"
    sensitive: bool = False
    unknown: bool = False
    # In a new object: an attribute that only becomes unknown and forces nothing, or a part of
    # one. These rows come last, so that they can be folded.
    computed: bool = False
    forces_replace: bool = False
    reordered: bool = False
    syntax: Literal["", "json", "yaml"] = ""  # Set on a string that is shown as its structure.
    note: str = ""
    count: int = 0
    # The position of a list item or line on each side, from zero.
    old_index: int | None = None
    new_index: int | None = None
    # The row's one text (a removed or an added line) in pieces, to highlight what differs.
    segments: tuple[Segment, ...] = ()

    @property
    def sign(self) -> str:
        return _SIGNS.get(self.op, "")


def skip_row(depth: int, count: int, noun: str) -> Row:
    note = f"{count} unchanged {noun}{'' if count == 1 else 's'}"
    return Row(depth, "", "skip", note=note, count=count)
