"""The portal's OpenID Connect issuer: exporting its documents and rotating its key."""

import json
from pathlib import Path

import click

from apps.core.actor import SERVER_SHELL
from iacportal.cli.environment import data_dir_option, django_ready


@click.group()
def identity() -> None:
    """The tokens by which a cloud knows a job."""


@identity.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@data_dir_option
def export(folder: Path) -> None:
    """Write the discovery document and the public keys, to publish at the issuer's URL."""
    with django_ready():
        from apps.credentials import issuer

        issuer.issuer_start(actor=SERVER_SHELL)
        for name, document in issuer.public_documents().items():
            path = folder / name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(document, indent=2) + "\n")
            except OSError as error:
                raise click.ClickException(f"{path} cannot be written: {error.strerror}.") from None
            click.echo(f"Publish {path} at {issuer.issuer_url()}/{name}")
        if not issuer.issuer_url().startswith("https://"):
            click.echo(
                "Clouds trust only an HTTPS issuer. Set IACPORTAL_ISSUER_URL here as it is on the "
                "workers, and export again.",
                err=True,
            )


@identity.command()
@data_dir_option
def add_key() -> None:
    """Add the next key and print its ID. Export again before activating it."""
    with django_ready():
        from apps.credentials.issuer import issuer_key_add

        click.echo(issuer_key_add(actor=SERVER_SHELL))


@identity.command()
@click.argument("key_id")
@data_dir_option
def activate_key(key_id: str) -> None:
    """Sign with this key from now on. The old one stays published until it is removed."""
    with django_ready():
        from apps.credentials.issuer import issuer_key_activate

        issuer_key_activate(actor=SERVER_SHELL, key_id=key_id)


@identity.command()
@click.argument("key_id")
@data_dir_option
def remove_key(key_id: str) -> None:
    """Stop publishing a key, which voids its tokens."""
    with django_ready():
        from apps.credentials.issuer import issuer_key_remove

        issuer_key_remove(actor=SERVER_SHELL, key_id=key_id)
