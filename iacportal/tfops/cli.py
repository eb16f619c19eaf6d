"""The command line. To start quickly, each subcommand imports its work only when it runs."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import click

from iacportal.tf.errors import TfError
from iacportal.tfops.flags import Flags, global_flags
from iacportal.tfops.outcome import Exit, Failure, Reply, report
from iacportal.tfops.stopping import Stopped, Stopper


@click.group(no_args_is_help=False, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="iacportal", prog_name="tfops")
@global_flags
def tfops() -> None:
    """Check Terraform and OpenTofu changes on a laptop or in CI.

    The engine is $TERRAFORM, else terraform, else tofu. Exit codes: 0 success, 1 error,
    2 refusal, 124 time-out, 127 no engine.
    """


@tfops.command()
@global_flags
@click.pass_obj
def doctor(flags: Flags) -> Reply:
    """Check this folder's engine, code, backend and state."""
    from iacportal.tfops.doctor import run_doctor

    return run_doctor(flags)


@tfops.command()
@global_flags
@click.pass_obj
def validate(flags: Flags) -> Reply:
    """Run the engine's validation."""
    from iacportal.tfops.validating import run_validate

    return run_validate(flags)


@tfops.command()
@global_flags
@click.pass_obj
def state(flags: Flags) -> Reply:
    """List the resources in this folder's state, or in --state."""
    from iacportal.tfops.states import run_state

    return run_state(flags)


@tfops.command()
@click.option("--save-plan", metavar="FILE", help="Save the plan, and FILE.tfops.json beside it.")
@global_flags
@click.pass_obj
def plan(flags: Flags, save_plan: str | None) -> Reply:
    """Plan with refresh on, and show the review.

    With --state, only sums up that file. This needs no engine, and cannot be applied.
    """
    if flags.state is not None and save_plan is not None:
        raise click.UsageError("A state file gives no plan to save. Leave out --state.")
    return _preview(flags, save_plan)


@tfops.command()
@click.option("--plan", metavar="FILE", help="A plan saved by `tfops plan --save-plan`.")
@global_flags
@click.pass_obj
def apply(flags: Flags, plan: str | None) -> Reply:
    """Check a saved plan, and apply exactly that.

    Needs --yes and --plan. With --dry-run, checks the plan or previews a new one.
    """
    if flags.dry_run and not plan:
        return _preview(flags, None)
    if not plan or not (flags.yes or flags.dry_run):
        raise Failure(
            "An apply needs both --yes and --plan.",
            "Run `tfops plan --save-plan FILE`, read the review, then run "
            "`tfops apply --yes --plan FILE`. Or preview with --dry-run.",
            Exit.REFUSED,
        )
    from iacportal.tfops.applying import run_apply

    return run_apply(flags, Path(plan))


# An ID may start with a dash. With a short option, click would look for it inside such an ID.
@tfops.command(
    "import", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("address")
@click.argument("identifier", metavar="ID")
@global_flags
@click.pass_obj
def import_(flags: Flags, address: str, identifier: str) -> Reply:
    """Record an existing object in the state.

    Needs --yes, or --dry-run to preview.
    """
    if not (flags.yes or flags.dry_run):
        raise Failure(
            "An import changes the state, so it needs --yes.",
            "Add --yes, or --dry-run to preview.",
            Exit.REFUSED,
        )
    from iacportal.tfops.importing import run_import

    return run_import(flags, address, identifier)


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
def review(flags: Flags, plan: str, markdown: bool, policy: Path | None) -> Reply:
    """Show what a plan changes, and what is risky about it.

    PLAN.json is the output of `tofu show -json PLANFILE`, or - for standard input.
    Exits with 2 if a finding blocks, and with 1 if the input cannot be read.
    """
    if flags.json and markdown:
        raise click.UsageError("Choose --json or --markdown, not both.")
    from iacportal.tfops.review import run_review

    return run_review(plan, policy=policy, as_markdown=markdown)


@tfops.command()
@click.argument("receipt", type=click.Path(path_type=Path, readable=False))
@click.option(
    "--key", metavar="PUBLIC_KEY", required=True, help="The portal's public key, or its file."
)
@global_flags
def verify(receipt: Path, key: str) -> Reply:
    """Check a change receipt from the portal, offline.

    Exits with 2 if this key did not sign exactly this, and with 1 if the input cannot be read.
    """
    from iacportal.tfops.verifying import run_verify

    return run_verify(receipt, key)


@tfops.group(no_args_is_help=False)
@global_flags
def remote() -> None:
    """Plan on a portal, and read a stack's outputs from it.

    Set IACPORTAL_URL to the portal's address, and IACPORTAL_TOKEN to an API token.
    """


@remote.command("plan")
@click.argument("stack")
@global_flags
@click.pass_obj
def remote_plan(flags: Flags, stack: str) -> Reply:
    """Preview this working tree with the stack's variables and state.

    Uploads the repository as it is on disk, without ignored files, .terraform, states and plans.
    --dry-run lists those files instead. The preview can never be applied, and Ctrl-C cancels it.
    Needs the operator role. Exits with 2 if a finding blocks, and with 1 on any other failure.
    """
    with _asking_portal(flags):
        from iacportal.tfops.remote.planning import run_remote_plan

        return run_remote_plan(flags, stack)


@remote.command("output")
@click.argument("stack")
@click.argument("name", required=False)
@click.option("--raw", "-raw", is_flag=True, help="Print NAME's value without quotes or line end.")
@click.option("-json", "as_json", is_flag=True, hidden=True)
@global_flags
@click.pass_obj
def remote_output(flags: Flags, stack: str, name: str | None, raw: bool, as_json: bool) -> Reply:
    """Print a stack's outputs as `terraform output` does, without sensitive values."""
    flags.json |= as_json
    if raw and (flags.json or name is None):
        raise click.UsageError("--raw needs an output's name, and does not go with --json.")
    with _asking_portal(flags):
        from iacportal.tfops.remote.outputs import run_remote_output

        return run_remote_output(stack, name, as_json=flags.json, raw=raw)


@contextmanager
def _asking_portal(flags: Flags) -> Iterator[None]:
    """A time-out exits with 1 here, like any other failure."""
    if flags.state is not None:
        raise click.UsageError("The portal uses the stack's own state. Leave out --state.")
    try:
        yield
    except Stopped:
        stop = flags.stopper.failure()
        raise Failure(stop.error, stop.hint) from None


def _preview(flags: Flags, save_as: str | None) -> Reply:
    if flags.state is not None:
        from iacportal.tfops.states import run_state_summary

        return run_state_summary(flags.state)
    from iacportal.tfops.planning import run_plan

    return run_plan(flags, None if save_as is None or flags.dry_run else Path(save_as))


def run(arguments: Sequence[str]) -> int:
    # Known before parsing, so that a mistake in the other arguments is reported as JSON too.
    as_json = "--json" in takewhile(lambda each: each != "--", arguments)
    flags = Flags(Stopper(), json=as_json)
    with flags.stopper.listening():
        try:
            outcome = _outcome(arguments, flags)
            flags.stopper.hold()
        except Stopped:
            outcome = flags.stopper.failure()
        if isinstance(outcome, int):  # --help and --version
            return outcome
        return report(outcome, as_json=flags.json, dry_run=flags.dry_run)


def _outcome(arguments: Sequence[str], flags: Flags) -> Reply | Failure | int:
    try:
        reply: Reply | int = tfops.main(arguments, "tfops", standalone_mode=False, obj=flags)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tfops"
        return Failure(error.format_message(), f"Run `{command} --help` for the usage.")
    except Failure as failure:
        return failure
    except TfError as error:
        return Failure.of(error)
    except OSError as error:
        return Failure(f"{error}.", "Check that file, its permissions and the free disk space.")
    except Exception as error:
        # Its message or a traceback could quote a secret.
        return Failure(
            f"tfops failed unexpectedly ({type(error).__name__}).",
            "Report this as a bug, with the command that you ran.",
        )
    return reply


def main() -> None:
    # A plan becomes millions of objects without cycles, which the collector would walk in vain.
    gc.disable()
    sys.exit(run(sys.argv[1:]))
