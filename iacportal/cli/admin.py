"""Commands for whoever has a shell on the server. Each is audited."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from apps.core.actor import SERVER_SHELL
from iacportal.cli.environment import data_dir_option, django_ready

if TYPE_CHECKING:
    from apps.accounts.models import User


@click.command()
@click.argument("username", metavar="USER")
@data_dir_option
def token(username: str) -> None:
    """Print a new API token for USER."""
    with django_ready():
        from apps.accounts.tokens import token_create

        click.echo(token_create(actor=SERVER_SHELL, user=_user(username), name="command line"))


@click.command()
def keys() -> None:
    """Print new keys for a production portal, as lines of a .env file."""
    from iacportal.keyfile import new_keys

    made = new_keys()
    click.echo(f"IACPORTAL_SECRET_KEY={made.secret_key}")
    click.echo(f"IACPORTAL_ENCRYPTION_KEYS={','.join(made.encryption_keys)}")


@click.command()
@data_dir_option
def migrate() -> None:
    """Create or upgrade the database."""
    with django_ready():
        from django.core.management import call_command

        call_command("migrate", verbosity=0)
        if link := first_admin_link():
            click.echo(f"Create the first administrator at {link}")


@click.command()
@data_dir_option
def setup_link() -> None:
    """Print the one-time link that creates the first administrator."""
    with django_ready():
        if (link := first_admin_link()) is None:
            raise click.ClickException("There is an administrator. See `iacportal password-link`.")
        click.echo(link)


@click.command()
@click.argument("username", metavar="USER")
@click.option("--reset-second-factor", is_flag=True, help="Also remove their second factor.")
@click.option("--unlink", is_flag=True, help="Also unlink them from single sign-on.")
@data_dir_option
def password_link(username: str, reset_second_factor: bool, unlink: bool) -> None:
    """Print a one-time link where USER chooses a new password."""
    with django_ready():
        from django.db import transaction

        from apps.accounts.passwords import password_token_create
        from apps.signon.authenticators import authenticator_reset
        from apps.signon.identities import identity_unlink, is_linked

        user = _user(username)
        with transaction.atomic():
            if unlink:
                identity_unlink(actor=SERVER_SHELL, user=user)
            elif is_linked(user):
                raise click.ClickException(f"{username} uses single sign-on. Add --unlink.")
            if reset_second_factor:
                authenticator_reset(actor=SERVER_SHELL, user=user)
            secret = password_token_create(actor=SERVER_SHELL, user=user)
        click.echo(_link("password-link", user_id=user.pk, token=secret))


@click.command()
@click.argument("username", metavar="USER")
@data_dir_option
def confirm(username: str) -> None:
    """Confirm that only its owner can use USER's account, so that it can approve."""
    with django_ready():
        from apps.approvals.confirming import account_confirm

        account_confirm(actor=SERVER_SHELL, user_id=_user(username).pk)
        click.echo(f"Confirmed {username}.")


@click.group()
def state() -> None:
    """Read state, which the web never hands out."""


@state.command()
@click.argument("run_id", metavar="RUN", type=int)
@data_dir_option
def rescued(run_id: int) -> None:
    """Print the state that was rescued from RUN's apply. It holds secrets."""
    with django_ready():
        from apps.states.recovery import rescued_state_export

        click.echo(rescued_state_export(actor=SERVER_SHELL, run_id=run_id), nl=False)


@state.command()
@click.argument("slug")
@click.option("--serial", type=click.IntRange(min=0), help="An older version than the newest.")
@data_dir_option
def export(slug: str, serial: int | None) -> None:
    """Print the state of the stack SLUG, exactly as it is stored. It holds secrets."""
    with django_ready():
        from apps.states.history import state_export

        click.echo(state_export(actor=SERVER_SHELL, slug=slug, serial=serial), nl=False)


def first_admin_link() -> str | None:
    from apps.accounts.passwords import setup_token

    return _link("setup", token=secret) if (secret := setup_token()) else None


@click.command()
@click.option("--dry-run", is_flag=True, help="Count what would go, and change nothing.")
@data_dir_option
def prune(dry_run: bool) -> None:
    """Delete what the retention settings no longer keep."""
    with django_ready():
        from django.conf import settings

        from apps.retention.pruning import batches_prune, due_counts

        for name in ("KEEP_LOGS_DAYS", "KEEP_BUNDLES_DAYS", "KEEP_STATE_DAYS"):
            days = getattr(settings, name)
            click.echo(f"IACPORTAL_{name}={days}{'' if days else ' (kept for ever)'}")
        click.echo(f"IACPORTAL_KEEP_STATE_VERSIONS={settings.KEEP_STATE_VERSIONS}")
        counts = due_counts() if dry_run else sum(batches_prune(actor=SERVER_SHELL), Counter[str]())
    if not counts:
        click.echo("Nothing to prune.")
        return
    click.echo("Would prune:" if dry_run else "Pruned:")
    for name, count in counts.items():
        click.echo(f"  {name.replace('_', ' ')}: {count:,}")


def _link(route: str, **arguments: object) -> str:
    from django.conf import settings
    from django.urls import reverse

    return f"{settings.PORTAL_URL}{reverse(route, kwargs=arguments)}"


def _user(username: str) -> "User":
    from apps.accounts.models import User

    if (user := User.objects.filter(username=username).first()) is None:
        raise click.ClickException(f"There is no user named {username}.")
    return user
