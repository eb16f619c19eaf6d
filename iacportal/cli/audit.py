"""Checking the audit log, and the signed checkpoints that pin it."""

from pathlib import Path

import click

from iacportal.cli.environment import data_dir_option, django_ready


@click.group()
def audit() -> None:
    """Prove that the audit log is what was written."""


@audit.command()
@click.option(
    "--checkpoint",
    "checkpoint_file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="An earlier checkpoint, to find a cut-off or rewritten log.",
)
@click.option(
    "--key",
    "public_key",
    metavar="PUBLIC_KEY",
    help="The checkpoint's key, as a file or one line. By default, the portal's own.",
)
@data_dir_option
def verify(checkpoint_file: Path | None, public_key: str | None) -> None:
    """Name the first edited, removed or reordered event. Exits with 1 if there is one."""
    if public_key is not None and checkpoint_file is None:
        raise click.ClickException("--key checks a checkpoint's signature. Add --checkpoint FILE.")
    with django_ready():
        from apps.audit import chain, checkpoints, signing
        from iacportal import signed

        earlier = None
        try:
            if checkpoint_file:
                document = signed.read_file(checkpoint_file)
                trusted = (
                    signing.public_key()
                    if public_key is None
                    else signed.load_public_key(public_key)
                )
                earlier = checkpoints.checkpoint_read(document, trusted)
            count = chain.chain_verify(earlier.hashes if earlier else {})
        except (signed.SignedError, chain.Broken) as error:
            raise click.ClickException(str(error)) from None
    click.echo(f"The chain is intact. Events: {count}.")
    if earlier:
        made = earlier.made_at.isoformat(timespec="seconds")
        click.echo(f"Up to event {earlier.events}, it matches the checkpoint of {made}.")
    else:
        click.echo("Only --checkpoint can show a log that was cut off or rewritten.")


@audit.command()
@data_dir_option
def checkpoint() -> None:
    """Print a signed checkpoint. Keep it where the portal cannot change it."""
    with django_ready():
        from apps.audit.checkpoints import checkpoint_sign

        click.echo(checkpoint_sign(), nl=False)


@audit.command()
@data_dir_option
def key() -> None:
    """Print the public key that checks checkpoints and change receipts."""
    with django_ready():
        from apps.audit.signing import public_key_pem

        click.echo(public_key_pem(), nl=False)
