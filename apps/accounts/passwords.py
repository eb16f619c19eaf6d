"""Passwords, and the one-time links that let someone choose one."""

import secrets

from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.utils.crypto import constant_time_compare

from apps.accounts import attempts
from apps.accounts.models import GlobalGrant, Opening, Role, User
from apps.accounts.openings import openers, opening_record, openings_clear
from apps.accounts.permissions import require_portal_admin
from apps.accounts.services import global_grant_create, set_checked_password, user_create
from apps.accounts.tokens import unconfirmed_tokens_end
from apps.audit.services import event_record
from apps.core import keys
from apps.core.actor import Actor
from apps.core.errors import Forbidden, Invalid, NotFound

_USED_LINK = "This link has been used or has expired. Ask an administrator for a new one."


def _links_of(user: User) -> PasswordResetTokenGenerator:
    links = PasswordResetTokenGenerator()
    links.key_salt += user.link_key
    return links


def require_passwords_on() -> None:
    if not settings.PASSWORD_SIGN_IN:
        raise Forbidden(
            "Passwords are switched off here. Use single sign-on, or set "
            "IACPORTAL_PASSWORD_SIGN_IN=on on the server.",
            code="passwords_off",
        )


def setup_token() -> str | None:
    """The secret in the link that creates the first administrator; None once there is one."""
    if GlobalGrant.objects.filter(role=Role.ADMIN).exists():
        return None
    return keys.fingerprint("first administrator")


def setup_token_check(token: str) -> None:
    require_passwords_on()
    expected = setup_token()
    if expected is None or not constant_time_compare(token, expected):
        raise NotFound(_USED_LINK)


@transaction.atomic
def first_admin_create(
    *, token: str, username: str, full_name: str, email: str, password: str
) -> User:
    actor = Actor.system("setup link")
    # Recording first takes the audit lock, so a second use of the link waits and then fails.
    event_record(actor=actor, action="setup.link_used", subject=username)
    setup_token_check(token)
    user = user_create(
        actor=actor, username=username, full_name=full_name, email=email, password=password
    )
    global_grant_create(actor=actor, role=Role.ADMIN, user=user)
    return user


@transaction.atomic
def password_token_create(*, actor: Actor, user: User) -> str:
    """Valid for three days, or until the user sets a password, signs in or gets a newer link."""
    require_portal_admin(actor)
    require_passwords_on()
    if user.is_service:
        raise Invalid("A service account has no password. It uses API tokens.")
    user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    if not user.is_active:
        raise Invalid(f"{user.username} is deactivated.")
    user.link_key, user.link_made_by = secrets.token_hex(16), openers(actor, user)
    if actor.kind == "system" and user.openings.exists():
        # The shell's link needs no confirming, so it has to be the only way in that is left.
        user.set_unusable_password()
        unconfirmed_tokens_end(actor=actor, user=user)
        openings_clear(actor=actor, user=user)
    user.save(update_fields=["link_key", "link_made_by", "password"])
    event_record(actor=actor, action="user.password_link_made", subject=user.username)
    opening_record(actor=actor, user=user, by=user.link_made_by, how=Opening.How.PASSWORD_LINK)
    return _links_of(user).make_token(user)


def password_token_user(*, user_id: int, token: str) -> User:
    user = User.objects.filter(pk=user_id, is_active=True).first()
    if user is None or not _links_of(user).check_token(user, token):
        raise NotFound(_USED_LINK)
    return user


@transaction.atomic
def password_token_use(*, user_id: int, token: str, password: str) -> User:
    User.objects.select_for_update(no_key=True).filter(pk=user_id).first()
    user = password_token_user(user_id=user_id, token=token)
    password_set(user=user, password=password)
    # Again, since a confirmation from before this moment says nothing of who used the link.
    opening_record(actor=user.actor, user=user, by=user.link_made_by, how=Opening.How.PASSWORD_LINK)
    return user


@transaction.atomic
def password_set(*, user: User, password: str) -> None:
    """The caller has checked the old password, or a one-time link."""
    set_checked_password(user, password)
    user.save(update_fields=["password"])
    unconfirmed_tokens_end(actor=user.actor, user=user)
    event_record(actor=user.actor, action="user.password_set", subject=user.username)


def password_change(*, user: User, old_password: str, password: str) -> None:
    password_check(user=user, password=old_password, field="old_password")
    password_set(user=user, password=password)


def password_check(*, user: User, password: str, field: str) -> None:
    """For someone who is signed in, before a step that a borrowed browser must not take."""
    require_passwords_on()
    with attempts.limited(attempts.of_current_password(user)):
        if not user.check_password(password):
            event_record(actor=user.actor, action="user.password_refused", subject=user.username)
            raise Invalid("This is not your current password.", field=field)
