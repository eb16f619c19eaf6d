from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec import Struct

Where = Literal["portal", "shell"]
# Where the portal's own sentence begins, so that a script's output is not mistaken for one.
START = r"(^|could not be checked\. |nothing was changed\. )"


class ApplyProgress(Struct, frozen=True, omit_defaults=True):
    """The addresses in an apply that did not reach its end."""

    done: list[str]
    failed: list[str]
    cut_short: list[str]
    not_started: list[str]
    # Created, but in no state. Only the portal can tell.
    unsaved: list[str] = []

    @property
    def groups(self) -> list[tuple[str, list[str]]]:
        """Each group that is not empty, with its heading."""
        groups = (
            ("Done", self.done),
            ("Not saved", self.unsaved),
            ("Failed", self.failed),
            ("Cut short", self.cut_short),
            ("Not started", self.not_started),
        )
        return [(heading, addresses) for heading, addresses in groups if addresses]


class Diagnosis(Struct, frozen=True):
    """In `explanation` and `steps`, names and commands stand between backticks."""

    cause: str
    title: str
    explanation: str
    steps: list[str]
    # The failure's own message, unless an error of the engine's shows the cause.
    evidence: str = ""
    snippet: str = ""
    progress: ApplyProgress | None = None


class Complaint(NamedTuple):
    """An error's summary and detail on one line, since engines wrap them at any word."""

    text: str
    address: str = ""
    place: str = ""


class Either(NamedTuple):
    """A step that depends on where the engine ran. An empty one is left out."""

    portal: str = ""
    shell: str = ""


UNTAINT = Either(
    portal="To keep a tainted resource that works, ask to untaint it on the State tab.",
    shell="To keep a tainted resource that works, run `{engine} untaint ADDRESS`.",
)


@dataclass(frozen=True)
class Cause:
    """Its texts may name `{engine}`, and whatever `particulars` reads from the complaints."""

    id: str
    title: str
    explanation: str
    steps: Sequence[str | Either]
    # Regular expressions. `^` is the start of an error's summary.
    signs: Sequence[str]
    particulars: Callable[[Sequence[Complaint]], Mapping[str, str]] = lambda _: {}
    places: tuple[Where, ...] = ("portal", "shell")  # where it can happen
