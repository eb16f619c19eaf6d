from datetime import datetime

from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.accounts.models import ApiToken, Role, User
from apps.accounts.permissions import global_roles, require_unscoped
from apps.accounts.tokens import require_may_issue, token_issue, token_revoke, tokens_of
from apps.console.people.api.users import get_user
from apps.console.people.token_scopes import NamedToken, scope_named
from apps.console.shared.api.auth import ApiRequest, caller
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.core.errors import NotFound

router = Router()


class TokenIn(Body):
    name: str = Field(description="What will use it")
    roles: list[Role] = Field([], description="The most that it may use. Empty for all")
    environments: list[str] = Field([], description="With `stacks`, where. Both empty: everywhere")
    stacks: list[str] = []
    expires_in_days: int | None = Field(
        ApiToken.USUAL_DAYS,
        ge=1,
        le=ApiToken.MAX_DAYS,
        description="Null for never. It expires with the token that makes it, at the latest",
    )


class TokenOut(Schema):
    id: int = Field(alias="token.id")
    name: str = Field(alias="token.name")
    roles: list[Role] = Field(alias="token.roles")
    environments: list[str]
    stacks: list[str]
    made_by: int | None = Field(alias="token.parent_id", description="The token that made it")
    created_at: datetime = Field(alias="token.created_at")
    expires_at: datetime | None = Field(alias="token.expires_at")
    last_used_at: datetime | None = Field(alias="token.last_used_at", description="To 5 minutes")


class NewTokenOut(Schema):
    token: TokenOut
    secret: str = Field(description="It is never shown again")


class MeOut(Schema):
    id: int
    username: str
    is_service: bool
    portal_roles: list[Role] = Field(description="Those that this token can use on every stack")
    token: TokenOut


@router.get("/me", response=MeOut)
def get_me(request: ApiRequest) -> dict[str, object]:
    """Whose token this is, with its scope and expiry."""
    actor = request.auth.actor
    assert actor.token_id is not None
    return {
        "id": actor.user_id,
        "username": actor.name,
        "is_service": not actor.is_person,
        "portal_roles": sorted(global_roles(actor)),
        "token": NamedToken(ApiToken.objects.get(pk=actor.token_id)),
    }


@router.get("/me/tokens", response=list[TokenOut])
def list_own_tokens(
    request: ApiRequest, response: HttpResponse, paging: Query[Paging]
) -> list[NamedToken]:
    require_unscoped(request.auth.actor)
    return list(map(NamedToken, paging.cut(tokens_of(caller(request)), request, response)))


@router.post("/me/tokens", response={201: NewTokenOut})
def create_own_token(request: ApiRequest, body: TokenIn) -> Status[dict[str, object]]:
    """It takes a token without a scope. The new one is revoked with it, and can make no more."""
    return _issue(request, caller(request), body)


@router.delete("/me/tokens/{own_token_id}", response={204: None})
def revoke_own_token(request: ApiRequest, own_token_id: int) -> Status[None]:
    """A token with a scope can revoke only itself."""
    return _revoke(request, caller(request), own_token_id)


@router.get("/users/{user_id}/tokens", response=list[TokenOut])
def list_tokens(
    request: ApiRequest, response: HttpResponse, user_id: int, paging: Query[Paging]
) -> list[NamedToken]:
    tokens = tokens_of(get_user(request, user_id))
    return list(map(NamedToken, paging.cut(tokens, request, response)))


@router.post("/users/{user_id}/tokens", response={201: NewTokenOut})
def create_token(request: ApiRequest, user_id: int, body: TokenIn) -> Status[dict[str, object]]:
    """For a service account. The new token is revoked with the one that makes it."""
    return _issue(request, get_user(request, user_id), body)


@router.delete("/users/{user_id}/tokens/{token_id}", response={204: None})
def revoke_token(request: ApiRequest, user_id: int, token_id: int) -> Status[None]:
    return _revoke(request, get_user(request, user_id), token_id)


def _issue(request: ApiRequest, user: User, body: TokenIn) -> Status[dict[str, object]]:
    actor = request.auth.actor
    require_may_issue(actor, user)
    scope = scope_named(request.auth, **body.model_dump(exclude={"name", "expires_in_days"}))
    token, secret = token_issue(
        actor=actor, user=user, name=body.name, scope=scope, days=body.expires_in_days
    )
    return Status(201, {"token": NamedToken(token), "secret": secret})


def _revoke(request: ApiRequest, user: User, token_id: int) -> Status[None]:
    if (token := user.tokens.filter(pk=token_id).first()) is None:
        raise NotFound(f"{user} has no token {token_id}.")
    token_revoke(actor=request.auth.actor, token=token)
    return Status(204, None)
