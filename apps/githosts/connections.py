"""Connecting repositories to their hosts, and hosts' accounts to users."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.urls import reverse

from apps.accounts.models import User
from apps.accounts.openings import openers
from apps.accounts.permissions import require_portal_admin
from apps.audit.services import changes_between, event_record
from apps.core import outbound
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid, NotFound, validate
from apps.githosts.hosts.github_app import clean_private_key
from apps.githosts.models import Connection, HostAccount
from apps.githosts.reports.sending import reports_of, reports_refresh
from apps.githosts.services import check_request
from apps.stacks.models import Repository

_PART = r"(?!\.+(?:/|$))[\w.-]+"
_PROJECTS: dict[str, tuple[str, str]] = {
    Connection.Kind.GITHUB: (rf"{_PART}/{_PART}", "owner/name"),
    Connection.Kind.GITLAB: (rf"{_PART}(/{_PART})+", "group/name"),
    Connection.Kind.GITEA: (rf"{_PART}/{_PART}", "owner/name"),
    Connection.Kind.FORGEJO: (rf"{_PART}/{_PART}", "owner/name"),
}
_MAX_TOKEN = 4096


@dataclass(frozen=True)
class Options:
    """All of a connection that an administrator sets and may read back."""

    kind: str
    api_url: str = ""
    project: str = ""
    app_id: str = ""
    poll_seconds: int | None = None
    plans_pushes: bool = True
    previews_requests: bool = True

    @classmethod
    def of(cls, connection: Connection) -> "Options":
        return cls(**{field.name: getattr(connection, field.name) for field in fields(cls)})


@transaction.atomic
def connection_create(
    *,
    actor: Actor,
    repository: Repository,
    options: Options,
    api_token: str = "",
    app_private_key: str = "",
) -> Connection:
    """The caller may show its new `webhook_secret`, this once."""
    require_portal_admin(actor)
    repository = Repository.objects.select_for_update().get(pk=repository.pk)
    if Connection.objects.filter(repository=repository).exists():
        raise Conflict(f"{repository} is already connected. Change that connection instead.")
    row = Connection(repository=repository)
    _set_options(row, options)
    _set_secrets(row, api_token, app_private_key)
    row.save()
    check_request(row)
    _record(actor, "created", row, changes_between({}, asdict(Options.of(row))))
    return row


@transaction.atomic
def connection_update(
    *,
    actor: Actor,
    connection: Connection,
    options: Options,
    api_token: str | None = None,
    app_private_key: str | None = None,
) -> Connection:
    """A token or key of None keeps the stored one, and an empty one removes it.

    An app takes the place of the token, and removing its ID removes its key.
    """
    row = _locked(actor, connection)
    before, old_token, old_key = Options.of(row), row.api_token, row.app_private_key
    _set_options(row, options)
    is_same_host = (before.kind, before.api_url) == (row.kind, row.api_url)
    # At a new address, a kept secret would work for whoever may edit the address.
    if app_private_key is None:
        if old_key and row.app_id and not is_same_host:
            detail = "A key is not used for a new address. Enter it again."
            raise Invalid(detail, field="app_private_key")
        app_private_key = old_key if row.app_id else ""
    if api_token is None:
        if old_token and not (is_same_host or row.app_id) and row.follows_requests:
            detail = "A token is not sent to a new address. Enter it again."
            raise Invalid(detail, field="api_token")
        api_token = old_token if is_same_host and not row.app_id else ""
    _set_secrets(row, api_token, app_private_key)
    changes: dict[str, object] = {**changes_between(asdict(before), asdict(Options.of(row)))}
    if (row.api_token, row.app_private_key) != (old_token, old_key):
        changes["credential"] = "changed"
    if not changes:
        return row
    if not is_same_host or before.project != row.project:
        row.pull_requests.all().delete()
        # On another host, the same account ID is someone else's.
        row.pushes.all().delete()
        row.plan_commands.all().delete()
        Connection.objects.filter(pk=row.pk).update(last_comment_at=None)
        row.report_error, row.api_paused_until = "", None
    written = ["api_token", "app_private_key", "webhook_secret", "report_error", "api_paused_until"]
    row.save(update_fields=[*asdict(before), *written])
    reports_refresh(row)
    if (row.api_token, row.app_id) != (old_token, before.app_id):
        # It may be another account's, which cannot edit the comments so far.
        reports_of(row.pk).update(comment_id="")
    check_request(row)
    _record(actor, "changed", row, changes)
    return row


@transaction.atomic
def connection_delete(*, actor: Actor, connection: Connection) -> None:
    row = _locked(actor, connection)
    row.delete()
    _record(actor, "deleted", row, {"kind": row.kind, "project": row.project})


@transaction.atomic
def connection_check(*, actor: Actor, connection: Connection) -> None:
    row = _locked(actor, connection)
    check_request(row)
    reports_refresh(row)
    _record(actor, "checked", row, {})


@transaction.atomic
def webhook_secret_replace(
    *, actor: Actor, connection: Connection, webhook_secret: str = ""
) -> str:
    """Unless one is given, such as GitLab's signing token, one is made and returned."""
    row = _locked(actor, connection)
    if not webhook_url(row):
        raise Conflict("This kind of host sends no webhooks. The repository is polled.")
    given = webhook_secret.strip()
    if given and not re.fullmatch(r"[!-~]{20,200}", given):
        raise Invalid("A secret has 20 to 200 characters and no spaces.", field="webhook_secret")
    row.webhook_secret = given or _new_secret()
    row.save(update_fields=["webhook_secret"])
    _record(actor, "secret_replaced", row, {})
    return "" if given else row.webhook_secret


def webhook_url(connection: Connection) -> str:
    if connection.kind == Connection.Kind.OTHER:
        return ""
    return f"{settings.PORTAL_URL}{reverse('git-webhook', args=[connection.pk])}"


@transaction.atomic
def host_account_link(
    *, actor: Actor, host: str, login: str, account_id: str = "", user: User
) -> HostAccount:
    require_portal_admin(actor)
    row = HostAccount(
        host=host.strip().lower(),
        login=login.strip().removeprefix("@").lower(),
        account_id=account_id.strip(),
        user=user,
        linked_by=openers(actor, user),
    )
    if row.host not in known_hosts():
        raise Invalid("No connection has this host. Connect a repository first.", field="host")
    if not re.fullmatch(r"[!-~]+", row.login):
        raise Invalid("Give the account's name on the host, without spaces.", field="login")
    if not re.fullmatch(r"([1-9][0-9]*)?", row.account_id):
        raise Invalid("An account's ID is a number.", field="account_id")
    validate(row)
    row.save()
    _record_account(actor, "linked", row)
    return row


@transaction.atomic
def host_account_unlink(*, actor: Actor, account: HostAccount) -> None:
    require_portal_admin(actor)
    if HostAccount.objects.filter(pk=account.pk).delete()[0]:
        _record_account(actor, "unlinked", account)


def known_hosts() -> list[str]:
    return sorted({each.host for each in Connection.objects.only("kind", "api_url")} - {""})


def _locked(actor: Actor, connection: Connection) -> Connection:
    require_portal_admin(actor)
    if (row := Connection.objects.select_for_update().filter(pk=connection.pk).first()) is None:
        raise NotFound("This repository has been disconnected.")
    return row


def _set_options(row: Connection, options: Options) -> None:
    for name, value in asdict(options).items():
        setattr(row, name, value)
    if row.kind == Connection.Kind.OTHER:
        row.api_url = row.project = row.app_id = ""
        if row.poll_seconds is None:
            raise Invalid("Such a server can only be polled. Say how often.", field="poll_seconds")
    row.app_id = row.app_id.strip()
    if row.app_id and row.kind != Connection.Kind.GITHUB:
        raise Invalid("Only GitHub has apps. Give this host a token.", field="app_id")
    if not re.fullmatch(r"([0-9]+|Iv[\w.]+)?", row.app_id, re.ASCII):
        raise Invalid("Give the app ID or the client ID, from the app's settings.", field="app_id")
    validate(row)
    if row.kind != Connection.Kind.OTHER:
        row.api_url, row.project = _clean_api_url(row.api_url), _clean_project(row)


def _clean_api_url(text: str) -> str:
    url = text.strip().rstrip("/")
    try:
        outbound.require_destination(url)
    except outbound.DestinationRefused as error:
        raise Invalid(str(error), field="api_url") from None
    if "@" in urlsplit(url).netloc or set("?#\\") & set(url):
        raise Invalid("Give the address without a user name, token or query.", field="api_url")
    return url


def _clean_project(row: Connection) -> str:
    project = row.project.strip().strip("/").removesuffix(".git")
    pattern, shape = _PROJECTS[row.kind]
    if not re.fullmatch(pattern, project, re.ASCII):
        raise Invalid(f"Name the project as {shape}.", field="project")
    return project


def _set_secrets(row: Connection, api_token: str, app_private_key: str) -> None:
    if row.kind == Connection.Kind.OTHER:
        row.api_token = row.app_private_key = row.webhook_secret = ""
        return
    row.api_token = api_token.strip()
    if len(row.api_token) > _MAX_TOKEN or not re.fullmatch(r"[!-~]*", row.api_token):
        raise Invalid("That is not a token. Copy it again, without spaces.", field="api_token")
    if app_private_key.strip() and not row.app_id:
        raise Invalid("Give the ID of the app that this key belongs to.", field="app_id")
    if row.app_id and row.api_token:
        raise Invalid("Give a token or an app, not both.", field="api_token")
    row.app_private_key = clean_private_key(app_private_key) if row.app_id else ""
    if row.follows_requests and not (row.api_token or row.app_id):
        raise Invalid("Previews of pull requests need an API token.", field="api_token")
    row.webhook_secret = row.webhook_secret or _new_secret()


def _new_secret() -> str:
    return secrets.token_hex(32)


def _record(actor: Actor, verb: str, row: Connection, details: Mapping[str, object]) -> None:
    action = f"git_connection.{verb}"
    event_record(actor=actor, action=action, subject=row.repository.name, details=details)


def _record_account(actor: Actor, verb: str, account: HostAccount) -> None:
    details = {"user": account.user.username, "account_id": account.account_id}
    event_record(actor=actor, action=f"host_account.{verb}", subject=str(account), details=details)
