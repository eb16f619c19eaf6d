"""The second factor of a password account: an app's time-based codes, and recovery codes."""

import base64
import re
import secrets
import textwrap
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.hotp import HOTP
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from apps.accounts import attempts
from apps.accounts.models import Opening, User
from apps.accounts.openings import openers, opening_record
from apps.accounts.permissions import require_portal_admin
from apps.audit.services import event_record
from apps.core import keys
from apps.core.actor import PORTAL, Actor
from apps.core.errors import Conflict, Forbidden, Invalid
from apps.signon.models import Authenticator, RecoveryCode

# The only digits, hash and period that every authenticator app supports.
_DIGITS, _HASH, _STEP_SECONDS = 6, SHA1(), 30
_RECOVERY_CODES = 10
_WRONG_CODE = "This code is wrong or used. Wait for the next one, and check your device's clock."


def has_authenticator(user: User) -> bool:
    return Authenticator.objects.filter(user=user).exists()


def new_secret() -> str:
    return base64.b32encode(secrets.token_bytes(20)).decode()


def setup_uri(user: User, secret: str) -> str:
    account = f"{user.username}@{urlsplit(settings.PORTAL_URL).hostname}"
    totp = TOTP(base64.b32decode(secret), _DIGITS, _HASH, _STEP_SECONDS)
    return totp.get_provisioning_uri(account, "iacportal")


@transaction.atomic
def authenticator_add(*, user: User, secret: str, code: str) -> list[str]:
    """Returns the recovery codes. The caller has checked the password."""
    if (step := _step_of(secret, _bare(code))) is None:
        raise Invalid(_WRONG_CODE, field="code")
    authenticator, is_new = Authenticator.objects.get_or_create(
        user=user, defaults={"secret": secret, "last_step": step}
    )
    if not is_new:
        raise Conflict("You already have an authenticator. Remove it first.")
    codes = _replace_recovery_codes(authenticator)
    event_record(actor=user.actor, action="user.second_factor_added", subject=user.username)
    return codes


@transaction.atomic
def recovery_codes_renew(*, user: User) -> list[str]:
    """The caller has checked both factors."""
    codes = _replace_recovery_codes(Authenticator.objects.select_for_update().get(user=user))
    event_record(actor=user.actor, action="user.recovery_codes_renewed", subject=user.username)
    return codes


@transaction.atomic
def authenticator_remove(*, user: User) -> None:
    """The caller has checked both factors, and signs its own browser in again."""
    user.sessions_end()
    Authenticator.objects.filter(user=user).delete()
    event_record(actor=user.actor, action="user.second_factor_removed", subject=user.username)


@transaction.atomic
def authenticator_reset(*, actor: Actor, user: User) -> None:
    """For someone who has lost both the app and the recovery codes."""
    require_portal_admin(actor)
    if actor.user_id == user.pk:
        raise Forbidden("Remove your own on your account page, or ask another administrator.")
    # The lost device may be signed in, with a proof that rests on this factor.
    user.sessions_end()
    deleted, _ = Authenticator.objects.filter(user=user).delete()
    if not deleted:
        raise Conflict(f"{user.username} has no second factor.")
    event_record(actor=actor, action="user.second_factor_reset", subject=user.username)
    how = Opening.How.SECOND_FACTOR_RESET
    opening_record(actor=actor, user=user, by=openers(actor, user), how=how)


def code_spend(*, user: User, code: str) -> None:
    """Accepts a code from the app, or a recovery code, once."""
    with attempts.limited(attempts.of_second_factor(user)):
        if not (_spend_app_code(user, _bare(code)) or _spend_recovery_code(user, _bare(code))):
            event_record(actor=PORTAL, action="user.second_factor_refused", subject=user.username)
            raise Invalid(_WRONG_CODE, field="code")


def _spend_app_code(user: User, code: str) -> bool:
    theirs = Authenticator.objects.filter(user=user)
    authenticator = theirs.first()
    step = _step_of(authenticator.secret, code) if authenticator else None
    return step is not None and bool(theirs.filter(last_step__lt=step).update(last_step=step))


@transaction.atomic
def _spend_recovery_code(user: User, code: str) -> bool:
    spent, _ = RecoveryCode.objects.filter(
        authenticator__user=user, hash=keys.sha256(code)
    ).delete()
    if spent:
        event_record(actor=user.actor, action="user.recovery_code_used", subject=user.username)
    return bool(spent)


def _step_of(secret: str, code: str) -> int | None:
    """One step either way allows for slow typing and a clock that is a little off."""
    hotp = HOTP(base64.b32decode(secret), _DIGITS, _HASH)
    now = int(timezone.now().timestamp()) // _STEP_SECONDS
    steps = (now + 1, now, now - 1)
    return next((step for step in steps if constant_time_compare(hotp.generate(step), code)), None)


def _replace_recovery_codes(authenticator: Authenticator) -> list[str]:
    # 80 random bits each, which is too many to find from a plain hash.
    codes = [secrets.token_hex(10) for _ in range(_RECOVERY_CODES)]
    authenticator.recovery_codes.all().delete()
    RecoveryCode.objects.bulk_create(
        RecoveryCode(authenticator=authenticator, hash=keys.sha256(code)) for code in codes
    )
    return ["-".join(textwrap.wrap(code, 5)) for code in codes]


def _bare(code: str) -> str:
    return re.sub(r"[\s-]", "", code).lower()
