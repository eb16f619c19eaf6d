"""The command line. To start quickly, each subcommand imports its work only when it runs."""

import gc
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from iacportal.tfops.flags import Flags, global_flags
from iacportal.tfops.outcome import Exit, Failure


@click.group(no_args_is_help=False, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="iacportal", prog_name="tfops")
@global_flags
def tfops() -> None:
    """Check Terraform and OpenTofu changes on a laptop or in CI."""


@tfops.command()
@click.argument("plan", metavar="PLAN.json")
@click.option("--markdown", is_flag=True, help="Print Markdown that fits a pull request comment.")
@click.option(
    "--policy",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="Also run the Rego in this folder. A `deny` blocks.",
)
@global_flags
@click.pass_obj
def review(flags: Flags, plan: str, markdown: bool, policy: Path | None) -> Exit:
    """Show what a plan changes, and what is risky about it.

    PLAN.json is the output of `tofu show -json PLANFILE`, or - for standard input.
    Exits with 2 if a finding blocks, and with 1 if the input cannot be read.
    """
    if flags.json and markdown:
        raise click.UsageError("Choose --json or --markdown, not both.")
    from iacportal.tfops.review import run_review

    return run_review(plan, policy=policy, as_json=flags.json, as_markdown=markdown)


def run(arguments: Sequence[str]) -> int:
    # Known before parsing, so that a mistake in the other arguments is reported as JSON too.
    flags = Flags(json="--json" in arguments)
    try:
        code: int = tfops.main(arguments, "tfops", standalone_mode=False, obj=flags)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tfops"
        failure = Failure(error.format_message(), f"Run `{command} --help` for the usage.")
    except click.Abort:
        failure = Failure("Interrupted.", "Run the command again.")
    except Failure as raised:
        failure = raised
    else:
        return code
    failure.report(as_json=flags.json)
    return Exit.ERROR


def main() -> None:
    # A plan becomes millions of objects without cycles, which the collector would walk in vain.
    gc.disable()
    sys.exit(run(sys.argv[1:]))
