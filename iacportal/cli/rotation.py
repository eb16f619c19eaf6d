"""Replacing the key that encrypts state, plans and secrets."""

from pathlib import Path

import click

from iacportal.cli.environment import data_dir_option, django_ready, require_keys


@click.command()
@click.option("--check", is_flag=True, help="Change nothing. Only say what needs which key.")
@click.option("--new-key", is_flag=True, help="On one machine: first add a key to keys.json.")
@click.option(
    "--drop-old",
    "copy",
    metavar="COPY",
    type=click.Path(dir_okay=False, path_type=Path),
    help="On one machine: then copy keys.json to COPY, and drop the old keys from it.",
)
@data_dir_option
def rotate_keys(check: bool, new_key: bool, copy: Path | None) -> None:
    """Encrypt everything again with the first key, while the portal runs.

    Exits with 1 if anything still needs another key.
    """
    from iacportal import keyfile

    if check + new_key + bool(copy) > 1:
        raise click.UsageError("Give only one of --check, --new-key and --drop-old.")
    if (key_file := keyfile.location()) is None and (new_key or copy):
        raise click.UsageError(
            "With DATABASE_URL, the keys are in IACPORTAL_ENCRYPTION_KEYS. Change that list on "
            "every host, as docs/hosting/keys.md says, and run this command without the option."
        )
    if copy and not copy.parent.is_dir():
        raise click.UsageError(f"There is no folder {copy.parent}. Make it first.")
    require_keys("Name the portal's folder with --data-dir.")
    with django_ready():
        from apps.backups.rotation import key_add, keys_rewrap, old_keys_drop
        from apps.core.actor import SERVER_SHELL

        if key_file and new_key:
            added = key_add(actor=SERVER_SHELL, key_file=key_file)
            click.echo(f"Added the key {added}. Copy {key_file} to where you keep it, now.")
        if not check:
            click.echo(f"Values encrypted again: {keys_rewrap(actor=SERVER_SHELL)}.")
        if key_file and copy:
            for dropped in old_keys_drop(actor=SERVER_SHELL, key_file=key_file, copy=copy):
                click.echo(f"Dropped the key {dropped}. Older backups need it, so keep {copy}.")
        _report()


def _report() -> None:
    from apps.backups.rotation import census
    from apps.core.keys import key_ids

    found = census()
    newest, *others = key_ids()
    click.echo(f"The key {newest} encrypts. Values: {sum(found.pop(newest, {}).values())}.")
    for key_id in others:
        if key_id not in found:
            click.echo(f"Nothing in the database needs the key {key_id}. Older backups may.")
    for needed, places in found.items():
        click.echo(f"Still needing the key {needed}:" if needed else "Opened by no listed key:")
        for place, count in sorted(places.items()):
            click.echo(f"  {place}: {count}")
    if None in found:
        raise click.ClickException("A key is missing, or data was altered. List the key again.")
    if found:
        raise click.ClickException(
            "Drop no key yet. Once every process has the new key first, run "
            "`iacportal rotate-keys`."
        )
