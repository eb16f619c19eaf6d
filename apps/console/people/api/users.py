from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse
from django.urls import reverse
from ninja import Field, Query, Schema, Status

from apps.accounts.models import Opening, Role, User
from apps.accounts.passwords import password_token_create
from apps.accounts.permissions import require_portal_admin
from apps.accounts.services import (
    global_grant_create,
    keeping_an_administrator,
    user_create,
    user_update,
)
from apps.approvals import confirming
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch, Trimmed
from apps.console.shared.api.lookups import M, administered, found, locked
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router

router = Router()


class UsersQuery(Paging):
    q: str = Field("", description="Part of a username, name or email address")
    username: str | None = None
    team: str | None = None
    is_active: bool | None = None
    is_service: bool | None = None


class UserIn(Body):
    username: Trimmed
    full_name: Trimmed = ""
    email: Trimmed = ""
    is_service: bool = False
    role: Role | None = Field(None, description="On the whole portal")


class UserPatch(Patch):
    username: Trimmed = ""
    full_name: Trimmed = ""
    email: Trimmed = ""
    is_active: bool = True


class UserOut(Schema):
    id: int
    username: str
    full_name: str
    email: str
    is_active: bool
    is_service: bool
    needs_confirming: bool = Field(description="It cannot approve until an approver confirms it")
    teams: list[str]
    last_login: datetime | None
    created_at: datetime

    @staticmethod
    def resolve_needs_confirming(user: User) -> bool:
        return bool(user.openings.all())

    @staticmethod
    def resolve_teams(user: User) -> list[str]:
        return [team.name for team in user.teams.all()]


class PasswordLinkOut(Schema):
    link: str = Field(description="Valid for three days, or until a sign-in or a newer link")


class OpeningOut(Schema):
    by: str = Field(alias="by.username")
    how: Opening.How
    time: datetime = Field(alias="created_at")


class UnconfirmedUserOut(Schema):
    id: int
    username: str
    full_name: str
    email: str
    last_login: datetime | None
    openings: list[OpeningOut] = Field(description="Who has had a way in. They cannot confirm it")


@contextmanager
def changing_people(request: ApiRequest, model: type[M], pk: int) -> Iterator[M]:
    """Locks a user or team after the administrators' roles, in the order that the services do."""
    require_portal_admin(request.auth.actor)
    with transaction.atomic(), keeping_an_administrator():
        yield found(locked(model), pk=pk)


@router.get("/users", response=list[UserOut])
def list_users(request: ApiRequest, response: HttpResponse, query: Query[UsersQuery]) -> list[User]:
    require_portal_admin(request.auth.actor)
    users = User.objects.filter(
        Q(username__icontains=query.q)
        | Q(full_name__icontains=query.q)
        | Q(email__icontains=query.q),
        query.matching(
            username="username", team="teams__name", is_active="is_active", is_service="is_service"
        ),
    )
    return query.cut(users.prefetch_related("teams", "openings"), request, response)


@router.post("/users", response={201: UserOut})
@transaction.atomic
def create_user(request: ApiRequest, body: UserIn) -> Status[User]:
    actor = request.auth.actor
    require_portal_admin(actor)
    profile = body.given()
    role = profile.pop("role")
    user = user_create(actor=actor, **profile)
    if role:
        global_grant_create(actor=actor, role=role, user=user)
    return Status(201, user)


@router.get("/users/{user_id}", response=UserOut)
def get_user(request: ApiRequest, user_id: int) -> User:
    return administered(request, User.objects.all(), pk=user_id)


@router.patch("/users/{user_id}", response=UserOut)
def change_user(request: ApiRequest, user_id: int, body: UserPatch) -> User:
    """Users are deactivated, never deleted: their history stays, and their tokens end."""
    with changing_people(request, User, user_id) as user:
        return user_update(actor=request.auth.actor, user=user, **body.over(user))


@router.post("/users/{user_id}/password-link", response={201: PasswordLinkOut})
def make_password_link(request: ApiRequest, user_id: int) -> Status[dict[str, str]]:
    user = administered(request, User.objects.all(), pk=user_id)
    token = password_token_create(actor=request.auth.actor, user=user)
    path = reverse("password-link", args=[user.pk, token])
    return Status(201, {"link": settings.PORTAL_URL + path})


@router.get("/unconfirmed-users", response=list[UnconfirmedUserOut])
def list_unconfirmed_users(
    request: ApiRequest, response: HttpResponse, paging: Query[Paging]
) -> list[User]:
    """For any approver: the accounts that cannot approve until someone confirms them."""
    confirming.require_approver_anywhere(request.auth)
    return paging.cut(confirming.unconfirmed_users(), request, response)


@router.post("/users/{user_id}/confirmation", response={204: None})
def confirm_user(request: ApiRequest, user_id: int) -> Status[None]:
    """An approver's word that the account is in its owner's hands alone."""
    confirming.account_confirm(actor=request.auth.actor, user_id=user_id)
    return Status(204, None)
