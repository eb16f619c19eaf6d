"""What a plan's job learns about promotion, and what it is told of the stack that goes first."""

from typing import Literal

from msgspec import Struct

FORMAT_VERSION = 1

# Path in the repository → ID of its content, as in a manifest's `watched`.
Watched = dict[str, str]


class Attempt(Struct, frozen=True):
    """A run that put a stack's code to the test: an apply, or a plan that found no changes."""

    run: int
    commit: str
    # None if it was not kept.
    watched: Watched | None
    is_verified: bool


class History(Struct, frozen=True):
    # Newest first, and none from before a destroy.
    attempts: list[Attempt] = []
    was_destroyed: bool = False


class Comparison(Struct, frozen=True, kw_only=True):
    """A plan's code against that of the stack that goes first."""

    # That stack's ID.
    first: int
    status: Literal["promoted", "ahead", "nothing_shared"]
    # Its run that verified the same code.
    verified_in: int | None = None
    # What it would watch at this plan's commit, of the paths that hold shared files.
    awaited: Watched = {}
    # Of the finding, after the policy. Empty if there is none.
    level: str = ""


class Record(Struct, frozen=True):
    comparison: Comparison | None = None
    # Of a plan without changes, which has no manifest to keep it.
    watched: Watched | None = None
