"""`tfops import`: an existing object, recorded in the state."""

import re

import click

from iacportal.tf.masking.scrubber import HIDDEN
from iacportal.tf.review.wording import visible
from iacportal.tfops import inputs
from iacportal.tfops.engine import open_engine
from iacportal.tfops.flags import Flags
from iacportal.tfops.outcome import Exit, Failure, Reply
from iacportal.tfops.reading import write_failure

# The engines take these for their own flags even after `--`, some with exit code 0.
_ALWAYS_FLAGS = ("-v", "-version", "--version", "-no-color")
_ID_IS_SECRET = re.compile(r"\brandom_(password|bytes)\.")


def run_import(flags: Flags, address: str, identifier: str) -> Reply:
    if not address.strip() or not identifier.strip():
        raise click.UsageError("ADDRESS and ID cannot be empty.")
    if address in _ALWAYS_FLAGS or identifier in _ALWAYS_FLAGS:
        raise Failure(
            "The engine would take that address or ID for one of its own flags.",
            "Write an `import` block instead, and plan.",
        )
    secret = [identifier] if _ID_IS_SECRET.search(address) else []
    scrubber = inputs.folder_scrubber(inputs.root_module("tofu"), "import")
    name = click.format_filename(address)
    shown = HIDDEN if secret else scrubber.text(click.format_filename(identifier))
    keys = {"dry_run": flags.dry_run, "address": name, "id": shown, "imported": not flags.dry_run}
    what = visible(f"{shown} as {name}")
    if flags.dry_run:
        return Reply(keys, lambda: f"Would import {what}. Nothing was checked or changed.")
    with open_engine(flags.stopper, "import") as engine:
        if flags.state is not None:
            raise Failure(
                "An import writes to this folder's state, never to the file given by --state.",
                "Leave out --state.",
                Exit.REFUSED,
            )
        engine.scrubber.inject(map(click.format_filename, secret))
        arguments = ("import", "-input=false", "-no-color", "--", address, identifier)
        step = engine.follow(*arguments, env=inputs.permitted_flags("import"))
        if step.exit_code:
            raise write_failure(engine, step, "import")
    return Reply(keys, lambda: click.style(f"Imported {what}.", fg="green", bold=True))
