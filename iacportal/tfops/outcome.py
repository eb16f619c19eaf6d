"""How a subcommand ends: its exit code, and what it says when it fails."""

import json
from enum import IntEnum

import click


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    REFUSED = 2


class Failure(Exception):
    def __init__(self, error: str, hint: str) -> None:
        super().__init__(error)
        self.error = error
        self.hint = hint

    def report(self, *, as_json: bool) -> None:
        if as_json:
            click.echo(json.dumps({"ok": False, "error": self.error, "hint": self.hint}))
            return
        from iacportal.tf.spellings import printable

        label = click.style("Error:", fg="red", bold=True)
        click.echo(f"{label} {printable(self.error)}\n{printable(self.hint)}", err=True)
