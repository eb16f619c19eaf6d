"""API tokens. Only their hashes are stored."""

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import ApiToken, User
from apps.accounts.permissions import require_portal_admin
from apps.audit.services import event_record
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Forbidden, Invalid, validate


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
    holders = User.objects.filter(
        is_active=True, tokens__hash=keys.sha256(token), tokens__revoked_at=None
    )
    return next(iter(holders.order_by()), None)
