"""Backing a portal up, and bringing it back."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from apps.core.actor import SERVER_SHELL
from iacportal.cli.environment import data_dir_option, django_ready, require_keys

if TYPE_CHECKING:
    from apps.backups.archive import Manifest
    from apps.backups.voiding import Voided

_TO_CHECK = """\
Everything after the backup is forgotten. Before people use the portal, check:
  - Applies made since. State held in the portal lacks what they did, so a plan may make it again.
  - Access. Tokens, roles, accounts and passwords that were revoked or changed since are back.
  - Run IDs and audit sequence numbers given out since will be used again, for other things."""


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
def backup(file: Path) -> None:
    """Write the database and the bundles to FILE, while the portal runs.

    The keys are not in it. Keep a copy of them apart from your backups.
    """
    require_keys("Name the portal's folder with --data-dir.")
    with django_ready(), _using_files():
        from apps.backups.saving import backup_save

        manifest = backup_save(actor=SERVER_SHELL, path=file)
    click.echo(f"Wrote {file}. {_contents(manifest)}")
    if manifest.missing_bundles:
        click.echo(f"Bundles that the storage no longer has: {manifest.missing_bundles}.")
    click.echo(
        f"The keys are NOT in this file, and it cannot be restored without them. Keep a copy of "
        f"{_where_keys_are()} apart from it.\n"
        f"Encryption keys that it needs: {', '.join(manifest.key_ids) or 'none'}."
    )
    _warn_of_unreadable(manifest.unreadable)


@click.command()
@click.argument(
    "file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option(
    "--after-dump",
    is_flag=True,
    help="Instead of FILE: the database was put back by other means, so end what was under way.",
)
@click.option(
    "--other-secret-key", is_flag=True, help="Accept another secret key than the backup's."
)
@data_dir_option
def restore(file: Path | None, after_dump: bool, other_secret_key: bool) -> None:
    """Fill an empty, stopped portal from the backup FILE. No earlier plan can be applied after.

    The keys are kept apart from the backup. Put them in place first.
    """
    if after_dump == bool(file):
        raise click.UsageError("Give either a backup FILE or --after-dump.")
    require_keys("Keys are kept apart from backups: copy the portal's keys.json there first.")
    with django_ready(), _using_files():
        from apps.audit.services import chain_first_break
        from apps.backups.restoring import backup_restore, dump_adopt
        from apps.backups.rotation import census

        if file:
            manifest, voided = backup_restore(
                actor=SERVER_SHELL, path=file, other_secret_key=other_secret_key
            )
            click.echo(f"Restored {file}. {_contents(manifest)}")
        else:
            voided = dump_adopt(actor=SERVER_SHELL)
        click.echo(f"Keys are kept apart from backups. This portal uses {_where_keys_are()}.")
        _warn_of_unreadable(sum(census().get(None, {}).values()))
        if broken := chain_first_break():
            click.echo(f"Warning: the audit chain breaks at event {broken}.", err=True)
        _list_ended(voided)
    click.echo(_TO_CHECK)


def _contents(manifest: "Manifest") -> str:
    rows = sum(table.rows for table in manifest.tables.values())
    return (
        f"It holds the portal as of {manifest.made_at:%Y-%m-%d %H:%M:%S} UTC. "
        f"Rows: {rows}. Bundles: {len(manifest.bundles)}."
    )


def _where_keys_are() -> str:
    from iacportal import keyfile

    return str(keyfile.location() or "IACPORTAL_SECRET_KEY and IACPORTAL_ENCRYPTION_KEYS")


def _warn_of_unreadable(count: int) -> None:
    if count:
        click.echo(
            f"Warning: stored values that none of these keys opens: {count}. "
            "`iacportal rotate-keys --check` says where they are.",
            err=True,
        )


def _list_ended(voided: "list[Voided]") -> None:
    from apps.runs.lifecycle import UNDECIDED, Status

    click.echo(f"Runs that were under way, and are now ended: {len(voided)}.")
    for each in voided:
        which = f"  Run {each.run.pk} of {each.run.stack}"
        if each.was == Status.APPLYING:
            click.echo(f"{which} was applying. Check its resources, then confirm the state.")
        elif each.was in UNDECIDED:
            click.echo(f"{which} ({each.was.label.lower()}) may have been applied since.")


@contextmanager
def _using_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise click.ClickException(f"A file cannot be used: {error}") from None
