"""API tokens. Only their hashes are stored."""

from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import ApiToken, User
from apps.accounts.permissions import require_portal_admin
from apps.audit.services import event_record
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Forbidden, Invalid, validate
from apps.core.queries import built_once

_USER_COLUMNS = [field.attname for field in User._meta.concrete_fields]


@transaction.atomic
def token_create(*, actor: Actor, user: User, name: str) -> str:
    if actor.user_id != user.pk:
        require_portal_admin(actor)
        # A person's token approves in their name, so nobody else may hold one.
        if actor.kind != "system" and not user.is_service:
            raise Forbidden("People make their own API tokens, on their account page.")
    if not user.is_active:
        raise Invalid(f"{user.username} is deactivated.")
    token, token_hash = keys.new_token("iacp")
    row = ApiToken(user=user, name=name, hash=token_hash)
    validate(row)
    row.save()
    event_record(actor=actor, action="token.created", subject=user.username, details={"name": name})
    return token


@transaction.atomic
def token_revoke(*, actor: Actor, token: ApiToken) -> None:
    if actor.user_id != token.user_id:
        require_portal_admin(actor)
    if ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        details = {"name": token.name}
        event_record(actor=actor, action="token.revoked", subject=str(token.user), details=details)


def token_user(token: str) -> User | None:
    rows = _holder(keys.sha256(token))
    return User.from_db(connection.alias, _USER_COLUMNS, rows[0]) if rows else None


@built_once
def _holder(token_hash: str) -> QuerySet[User, Any]:
    holders = User.objects.filter(is_active=True, tokens__hash=token_hash, tokens__revoked_at=None)
    return holders.order_by().values_list(*_USER_COLUMNS)
