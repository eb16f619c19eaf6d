"""API tokens. Only their hashes are stored."""

from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.models import ApiToken, Role, User
from apps.accounts.openings import people_behind
from apps.accounts.permissions import require_portal_admin, require_unscoped
from apps.audit.services import event_record
from apps.core import keys
from apps.core.actor import UNSCOPED, Actor, Scope
from apps.core.errors import Forbidden, Invalid, validate


def token_create(*, actor: Actor, user: User, name: str) -> str:
    """One with no scope and no expiry."""
    return token_issue(actor=actor, user=user, name=name)[1]


@transaction.atomic
def token_issue(
    *, actor: Actor, user: User, name: str, scope: Scope = UNSCOPED, days: int | None = None
) -> tuple[ApiToken, str]:
    """The row, and the secret that only the caller will ever see."""
    require_may_issue(actor, user)
    makers = people_behind(actor) - {user.pk}
    _lock_active({user.pk, actor.user_id or user.pk})
    if Role.ADMIN in scope.roles:
        scope = replace(scope, roles=frozenset())  # It gives every role, so it limits none.
    secret, token_hash = keys.new_token("iacp")
    token = ApiToken(
        user=user,
        name=name,
        hash=token_hash,
        expires_at=None if days is None else timezone.now() + timedelta(days=days),
        roles=sorted(scope.roles),
        environment_ids=sorted(scope.environment_ids),
        stack_ids=sorted(scope.stack_ids),
    )
    if actor.token_id:
        _tie_to_parent(token, actor.token_id)
    validate(token)
    token.save()
    token.makers.set(makers)
    event_record(actor=actor, action="token.created", subject=user.username, details=_terms(token))
    return token, secret


def require_may_issue(actor: Actor, user: User) -> None:
    require_unscoped(actor)
    if actor.user_id != user.pk:
        require_portal_admin(actor)
        # A person's token approves in their name, so nobody else may hold one.
        if actor.kind != "system" and not user.is_service:
            raise Forbidden("People make their own API tokens, on their account page.")


@transaction.atomic
def token_revoke(*, actor: Actor, token: ApiToken) -> None:
    """With every token that it made. Any token may revoke itself."""
    if actor.token_id != token.pk:
        require_unscoped(actor)
    if actor.user_id != token.user_id:
        require_portal_admin(actor)
    # Waits for a token that this one is making, so that the next query finds it.
    ApiToken.objects.select_for_update().get(pk=token.pk)
    _revoke(actor, Q(pk=token.pk) | Q(parent=token))


def tokens_end(*, actor: Actor, user: User) -> None:
    """Every token that a leaver may have a copy of. The caller has locked the user."""
    _revoke(actor, Q(user=user) | Q(pk__in=user.tokens_made.values("pk")))


def unconfirmed_tokens_end(*, actor: Actor, user: User) -> None:
    """When the account changes hands: whoever opened it may have made these, to keep."""
    doubtful = user.tokens.filter(makers__isnull=False).values("pk")
    _revoke(actor, Q(pk__in=doubtful) | Q(parent__in=doubtful))


def _revoke(actor: Actor, which: Q) -> None:
    live = ApiToken.objects.filter(which, revoked_at=None).order_by("pk")
    # All are locked before the audit log is.
    tokens = list(live.select_related("user").select_for_update(of=["self"]))
    ApiToken.objects.filter(pk__in=[each.pk for each in tokens]).update(revoked_at=timezone.now())
    for each in tokens:
        subject, details = str(each.user), {"name": each.name}
        event_record(actor=actor, action="token.revoked", subject=subject, details=details)


def tokens_of(user: User) -> QuerySet[ApiToken]:
    """Expired ones too, which tell their owner why a pipeline stopped."""
    return user.tokens.filter(revoked_at=None).select_related("parent")


def token_user(token: str) -> User | None:
    """Whose `actor` is limited to the token's scope. This counts as a use."""
    live = ApiToken.objects.filter(revoked_at=None, user__is_active=True)
    found = live.filter(hash=keys.sha256(token)).select_related("user").first()
    if found is None or found.is_expired:
        return None
    _use_record(found)
    found.user.token = found
    return found.user


def actor_resumed(user: User, token_id: int | None) -> Actor | None:
    """For what they set going earlier, in the scope of the token used. None once that has ended."""
    if token_id:
        user.token = user.tokens.filter(pk=token_id, revoked_at=None).first()
        if user.token is None or user.token.is_expired:
            return None
    return user.actor


def _use_record(token: ApiToken) -> None:
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at >= ApiToken.USE_RECORDED_EVERY:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)


def _lock_active(user_ids: set[int]) -> None:
    """A token that was being made during a deactivation would otherwise outlive it."""
    for user in User.objects.select_for_update(no_key=True).filter(pk__in=user_ids).order_by("pk"):
        if not user.is_active:
            raise Invalid(f"{user.username} is deactivated.")


def _tie_to_parent(token: ApiToken, parent_id: int) -> None:
    """Whoever steals a token must not be able to make one that outlives it."""
    parent = ApiToken.objects.select_for_update().get(pk=parent_id)
    if parent.revoked_at:
        raise Forbidden("This token has been revoked.")
    if parent.parent_id:
        raise Forbidden("A token that another token made cannot make more. Use the first one.")
    token.parent = parent
    token.expires_at = min(filter(None, (token.expires_at, parent.expires_at)), default=None)


def _terms(token: ApiToken) -> dict[str, object]:
    limits = {
        "expires_at": token.expires_at and token.expires_at.isoformat(),
        "roles": token.roles,
        "environment_ids": token.environment_ids,
        "stack_ids": token.stack_ids,
        "made_by_token": token.parent and token.parent.name,
    }
    return {"name": token.name, **{name: limit for name, limit in limits.items() if limit}}
