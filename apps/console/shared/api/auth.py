from django.http import HttpRequest
from ninja.security import HttpBearer

from apps.accounts.models import User
from apps.accounts.tokens import token_user
from apps.stacks.permissions import Access


class ApiRequest(HttpRequest):
    auth: Access


def caller(request: ApiRequest) -> User:
    """For reading. Act as `request.auth.actor`, which alone carries the token's scope."""
    assert request.auth.actor.user_id is not None
    return User.objects.get(pk=request.auth.actor.user_id)


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Access | None:
        user = token_user(token)
        return Access(user.actor) if user else None
