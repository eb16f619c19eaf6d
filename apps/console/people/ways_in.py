"""How someone signs in."""

from dataclasses import dataclass

from django.conf import settings

from apps.accounts.models import User
from apps.signon.authenticators import has_authenticator
from apps.signon.identities import identities
from apps.signon.models import Identity


@dataclass(frozen=True)
class WaysIn:
    # The provider's name. Empty if there is none.
    provider: str
    identity: Identity | None
    uses_password: bool
    has_second_factor: bool


def ways_in(user: User) -> WaysIn:
    identity = identities().filter(user=user).first()
    return WaysIn(
        provider=settings.OIDC_NAME if settings.OIDC_ISSUER else "",
        identity=identity,
        uses_password=settings.PASSWORD_SIGN_IN and not identity and not user.is_service,
        has_second_factor=has_authenticator(user),
    )
