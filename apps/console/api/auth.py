from django.http import HttpRequest
from ninja.security import HttpBearer

from apps.accounts.tokens import token_user
from apps.stacks.permissions import Access


class ApiRequest(HttpRequest):
    auth: Access


class TokenAuth(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Access | None:
        user = token_user(token)
        return Access(user.actor) if user else None
