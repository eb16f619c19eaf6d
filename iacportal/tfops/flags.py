"""The flags that every subcommand has. They may stand before or after its name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., object])


@dataclass
class Flags:
    json: bool = False


def global_flags(command: Command) -> Command:
    return click.option(
        "--json", is_flag=True, expose_value=False, callback=_keep, help="Print one JSON object."
    )(command)


def _keep(context: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        setattr(context.obj, str(option.name), value)
