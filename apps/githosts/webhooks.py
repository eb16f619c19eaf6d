"""Deliveries from git hosts.

A delivery is only a hint to look at the repository, so repeats and their order do no harm. All that
is taken from it is what git does not record: who made a push, and who asks in a comment for a plan.
"""

import base64
import binascii
import hmac
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import unquote_to_bytes

import msgspec
from django.utils import timezone

from apps.core.errors import Invalid, Unauthorized
from apps.githosts.commands import command_note
from apps.githosts.models import Connection, Push
from apps.githosts.payloads import GitHubComment, GitHubPush, GitLabComment, GitLabPush
from apps.githosts.services import check_request

T = TypeVar("T")

# The most that GitHub sends.
MAX_BODY_BYTES = 25 * 1024**2

_SIGNING_TOKEN_PREFIX = "whsec_"
_BRANCHES = "refs/heads/"
_REQUEST_EVENTS = ("pull_request", "merge_group", "Merge Request Hook")
# Whose headers each kind of host may send. Forgejo began as Gitea, and sends both.
_SENDERS: dict[str, tuple[str, ...]] = {
    Connection.Kind.GITHUB: ("GitHub",),
    Connection.Kind.GITLAB: ("Gitlab",),
    Connection.Kind.GITEA: ("Gitea", "Forgejo"),
    Connection.Kind.FORGEJO: ("Forgejo", "Gitea"),
}
_NOTED = "The repository will be looked at."


def delivery_accept(connection_id: int, headers: Mapping[str, str], body: bytes) -> str:
    """Returns what became of it, for the host's log of deliveries."""
    connection = Connection.objects.filter(pk=connection_id).first()
    if connection is None or not _is_authentic(connection, headers, body):
        raise Unauthorized("Give the webhook the address and the secret of a connected repository.")
    Connection.objects.filter(pk=connection.pk).update(last_delivery_at=timezone.now())
    event = _header(connection, headers, "Event")
    if event in ("issue_comment", "Note Hook"):
        return _comment_note(connection, body)
    if event in ("push", "Push Hook"):
        outcome = _push_note(connection, body)
    elif event in _REQUEST_EVENTS:
        outcome = _NOTED
    else:
        return "The secret is right. Only pushes, requests, comments and merge groups are acted on."
    check_request(connection)
    return outcome


def _is_authentic(connection: Connection, headers: Mapping[str, str], body: bytes) -> bool:
    secret = connection.webhook_secret
    if not secret or connection.kind == Connection.Kind.OTHER:
        return False
    if connection.kind == Connection.Kind.GITHUB:
        expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
        return _equal(headers.get("X-Hub-Signature-256", ""), expected)
    if connection.kind == Connection.Kind.GITLAB:
        return _equal(headers.get("X-Gitlab-Token", ""), secret) or _is_signed(
            secret, headers, body
        )
    # These sign the JSON, even if they send it in a form.
    expected = hmac.digest(secret.encode(), _unwrapped(body), "sha256").hex()
    return _equal(_header(connection, headers, "Signature"), expected)


def _header(connection: Connection, headers: Mapping[str, str], name: str) -> str:
    given = (headers.get(f"X-{sender}-{name}") for sender in _SENDERS[connection.kind])
    return next(filter(None, given), "")


def _unwrapped(body: bytes) -> bytes:
    """GitHub's default content type wraps the JSON in a form."""
    if not body.startswith(b"payload="):
        return body
    return unquote_to_bytes(body.removeprefix(b"payload=").replace(b"+", b" "))


def _is_signed(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    """With GitLab's signing token, which follows the Standard Webhooks specification."""
    if not secret.startswith(_SIGNING_TOKEN_PREFIX):
        return False
    try:
        key = base64.b64decode(secret.removeprefix(_SIGNING_TOKEN_PREFIX).encode(), validate=True)
    except binascii.Error:
        return False
    preamble = f"{headers.get('Webhook-Id', '')}.{headers.get('Webhook-Timestamp', '')}."
    digest = base64.b64encode(hmac.digest(key, preamble.encode() + body, "sha256")).decode()
    signatures = headers.get("Webhook-Signature", "").split()
    return bool(key) and any(_equal(each, f"v1,{digest}") for each in signatures)


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def _read(body: bytes, into: type[T], name: str) -> T:
    try:
        return msgspec.json.decode(_unwrapped(body), type=into)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Invalid(f"The body is not a {name} event as the host documents it: {error}") from None


def _other_project(connection: Connection, name: str, lost: str) -> str:
    if name.casefold() == connection.project.casefold():
        return ""
    return (
        f"The {lost} is not noted, since the connection is to {connection.project}. "
        "If the project has moved, correct the connection."
    )


def _comment_note(connection: Connection, body: bytes) -> str:
    if connection.kind == Connection.Kind.GITLAB:
        comment = _read(body, GitLabComment, "comment").new_comment()
    else:
        comment = _read(body, GitHubComment, "comment").new_comment()
    Connection.objects.filter(pk=connection.pk).update(last_comment_at=timezone.now())
    if comment is None:
        return "Only a person's new comment on an open pull request is read."
    refusal = _other_project(connection, comment.project_name, "comment")
    return refusal or command_note(connection, comment)


def _push_note(connection: Connection, body: bytes) -> str:
    push: GitHubPush | GitLabPush
    if connection.kind == Connection.Kind.GITLAB:
        push = _read(body, GitLabPush, "push")
    else:
        push = _read(body, GitHubPush, "push")
    if refusal := _other_project(connection, push.project_name, "pusher"):
        return refusal
    if push.ref.startswith(_BRANCHES) and push.sender.login:
        Push.objects.get_or_create(
            connection=connection,
            branch=push.ref.removeprefix(_BRANCHES),
            before=push.before,
            after=push.after,
            account_id=str(push.sender.id or ""),
            defaults={"login": push.sender.login},
        )
    return _NOTED
