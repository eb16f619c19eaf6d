"""Single sign-on, as pages use it. Authlib is slow to load, so that waits for the first use."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from apps.core.errors import Forbidden, NotFound, PortalError
from apps.signon.claims import Person, person_from

if TYPE_CHECKING:
    from apps.signon.exchange import Provider

logger = logging.getLogger(__name__)

# The session keeps each sign-in that is under way by its state, since every tab may start one.
_SESSION_KEY = "sign_ons.1"
_MAX_UNDER_WAY = 10
_SECONDS_TO_RETURN = 600


class ProviderError(PortalError):
    status = 502
    code = "provider_error"


class Purpose(NamedTuple):
    """Why the browser went to the provider. It is kept on our side until the browser is back."""

    next_url: str
    # Set if someone who is signed in confirms who they are, or links their account.
    user_id: int | None = None
    links: bool = False
    needs_second_factor: bool = False


def redirect_uri() -> str:
    return f"{settings.PORTAL_URL}{reverse('sign-on-callback')}"


def authorization_url(request: HttpRequest, purpose: Purpose) -> str:
    state, nonce, verifier = (secrets.token_urlsafe() for _ in range(3))
    asked = {"nonce": nonce}
    if purpose.user_id:
        # The browser could drop these, so only the `auth_time` that comes back counts.
        asked |= {"prompt": "login", "max_age": "0"}
    if purpose.needs_second_factor and settings.OIDC_MFA_ACR:
        asked["acr_values"] = " ".join(settings.OIDC_MFA_ACR)
    with _asking() as provider:
        url = provider.authorization_url(state=state, verifier=verifier, **asked)
    kept = {"at": time.time(), "nonce": nonce, "verifier": verifier, "purpose": purpose._asdict()}
    under_way = [*_under_way(request).items(), (state, kept)]
    request.session[_SESSION_KEY] = dict(under_way[-_MAX_UNDER_WAY:])
    return url


def answer_of(request: HttpRequest) -> tuple[Person, Purpose]:
    _require_set_up()
    if "code" not in request.GET:
        # Anyone can write this into a link, so it stays off the page.
        logger.warning("The provider refused a sign-in: %.80r", request.GET.get("error"))
        raise Forbidden(
            f"You were not signed in: {settings.OIDC_NAME} refused, or you cancelled. "
            "An administrator finds the provider's reason in the server's log."
        )
    under_way = _under_way(request)
    if not (kept := under_way.pop(request.GET.get("state", ""), None)):
        raise Forbidden(
            f"This sign-in has expired or began elsewhere. Start at {settings.PORTAL_URL}."
        )
    request.session[_SESSION_KEY] = under_way
    # A state serves once, and Django would not save the session with a 502.
    request.session.save()
    with _asking() as provider:
        id_token, userinfo = provider.claims_for(
            request.GET["code"], verifier=kept["verifier"], nonce=kept["nonce"]
        )
    return person_from(id_token=id_token, userinfo=userinfo), Purpose(**kept["purpose"])


def discovery_problem() -> str:
    """Empty if the provider answers, and is who the settings say."""
    try:
        with _asking():
            return ""
    except ProviderError as error:
        return str(error.__cause__)


def _under_way(request: HttpRequest) -> dict[str, Any]:
    earliest = time.time() - _SECONDS_TO_RETURN
    started = request.session.get(_SESSION_KEY, {})
    return {state: kept for state, kept in started.items() if kept["at"] >= earliest}


def _require_set_up() -> None:
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up here.")


@contextmanager
def _asking() -> Iterator["Provider"]:
    _require_set_up()
    from apps.signon.exchange import FAILURES, Provider, new_session

    try:
        with new_session(redirect_uri()) as session:
            yield Provider(session)
    except FAILURES as error:
        logger.warning("Single sign-on failed: %r", error)
        raise ProviderError(
            "The sign-on provider did not answer as expected. Try again. If it happens again, "
            "an administrator finds the cause in the server's log."
        ) from error
