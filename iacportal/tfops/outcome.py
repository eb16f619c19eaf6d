"""How a subcommand ends: its exit code, its JSON keys, and its text."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

import click


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    REFUSED = 2
    TIMED_OUT = 124
    NO_ENGINE = 127


@dataclass
class Reply:
    keys: dict[str, object] = field(default_factory=dict)
    # Made only when it is wanted, as a large review takes a while to lay out.
    text: Callable[[], str | bytes] = str
    # Another program's format: all that is printed, even with --json.
    verbatim: bytes | None = None


class Failure(Exception):
    def __init__(
        self, error: str, hint: str, code: Exit = Exit.ERROR, reply: Reply | None = None
    ) -> None:
        super().__init__(error)
        self.error = error
        self.hint = hint
        self.code = code
        self.reply = reply or Reply()

    @classmethod
    def of(cls, error: Exception, code: Exit = Exit.ERROR) -> "Failure":
        """From an error whose last sentence is the fix."""
        cause, _, fix = str(error).rpartition(". ")
        return cls(f"{cause}.", fix, code) if cause else cls(fix, "Correct that first.", code)


def report(outcome: Reply | Failure, *, as_json: bool, dry_run: bool) -> Exit:
    from iacportal.tf.formats import jsontext
    from iacportal.tf.masking.spellings import printable

    failure = outcome if isinstance(outcome, Failure) else None
    reply = outcome.reply if isinstance(outcome, Failure) else outcome
    # Arguments and file names may hold bytes that are not text.
    error, hint = (_text(failure.error), _text(failure.hint)) if failure else ("", "")
    if reply.verbatim is not None:
        _echo(reply.verbatim, ends_line=False)
    elif as_json:
        head = {"ok": False, "error": error, "hint": hint} if failure else {"ok": True}
        _echo(jsontext.encode(head | ({"dry_run": True} if dry_run else {}) | reply.keys))
    else:
        if text := reply.text():
            _echo(text)
        if failure:
            label = click.style("Error:", fg="red", bold=True)
            _echo(f"{label} {printable(error)}\n{printable(hint)}", err=True)
    return failure.code if failure else Exit.OK


def tell(line: str) -> None:
    """Progress and notes go to standard error, which leaves standard output to the result."""
    from iacportal.tf.review.wording import visible

    _echo(visible(line), err=True)


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()


def _echo(text: str | bytes, *, err: bool = False, ends_line: bool = True) -> None:
    try:
        color = False if os.environ.get("NO_COLOR") else None
        click.echo(text, nl=ends_line, err=err, color=color)
    except OSError as error:
        # A closed pipe or terminal must not end an apply, or change its exit code.
        if not err and not isinstance(error, BrokenPipeError):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())
