"""The flags that every subcommand has. They may stand before or after its name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import click

from iacportal.tfops.stopping import Stopper

Command = TypeVar("Command", bound=Callable[..., object])

_LONGEST_TIMEOUT = 30 * 24 * 3600
_SWITCHES = {
    "--json": "Print one JSON object.",
    "--dry-run": "Preview, and change nothing.",
    "--yes": "Confirm an apply or an import.",
    "--force": "Apply despite taint or drift.",
}


@dataclass
class Flags:
    stopper: Stopper
    json: bool = False
    dry_run: bool = False
    yes: bool = False
    force: bool = False
    state: str | None = None


def global_flags(command: Command) -> Command:
    option = partial(click.option, expose_value=False, callback=_keep)
    options = [
        *(option(name, is_flag=True, help=text) for name, text in _SWITCHES.items()),
        option("--state", metavar="FILE", help="Read this state file, or - for standard input."),
        option(
            "--timeout",
            metavar="SECONDS",
            type=float,
            callback=_start_clock,
            help="Stop gracefully after this long. There is no limit by default.",
        ),
    ]
    for add_to in reversed(options):
        command = add_to(command)
    return command


def _keep(context: click.Context, option: click.Parameter, value: object) -> None:
    if value not in (None, False):
        setattr(context.obj, str(option.name), value)


def _start_clock(context: click.Context, option: click.Parameter, seconds: float | None) -> None:
    if seconds is None:
        return
    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise click.BadParameter(f"Give more than 0 and at most {_LONGEST_TIMEOUT} seconds.")
    context.obj.stopper.limit(seconds)
