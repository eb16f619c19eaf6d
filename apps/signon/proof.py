"""When the person at this browser last proved who they are."""

from dataclasses import replace
from datetime import datetime

from django.contrib.auth import login
from django.contrib.sessions.backends.base import SessionBase
from django.http import HttpRequest

from apps.accounts.models import User
from apps.accounts.services import sign_in_record
from apps.core.actor import Actor

_KEY = "proof.1"


def browser_sign_in(
    request: HttpRequest, user: User, *, method: str, at: datetime | None, second_factor: bool
) -> None:
    """`at` is None if a provider vouches for the person without saying when it checked."""
    sign_in_record(user=user, method=method, second_factor=second_factor)
    login(request, user)
    # A cookie copied earlier must not gain from this proof.
    request.session.cycle_key()
    request.session[_KEY] = at and {"at": at.isoformat(), "second_factor": second_factor}


def actor_in(session: SessionBase, user: User) -> Actor:
    if not (proof := session.get(_KEY)):
        return user.actor
    at = datetime.fromisoformat(proof["at"])
    return replace(
        user.actor, signed_in_at=at, second_factor_at=at if proof["second_factor"] else None
    )
