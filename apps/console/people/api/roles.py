"""Giving and revoking roles: anywhere, for portal administrators, and on one stack."""

from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.accounts.models import GlobalGrant, Grant, Role
from apps.accounts.permissions import require_portal_admin
from apps.accounts.services import global_grant_create, global_grant_revoke
from apps.console.people.grants import grants_on
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.lookups import (
    administered,
    administered_stack,
    environment_named,
    found,
    team_named,
    users_named,
)
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.core.errors import Invalid
from apps.stacks.models import ScopedGrant
from apps.stacks.services.grants import scoped_grant_create, scoped_grant_revoke

router = Router()


class GrantsQuery(Paging):
    role: Role | None = None
    user: str | None = Field(None, description="Given to this user, and not through a team")
    team: str | None = None

    def held(self) -> Q:
        return self.matching(role="role", user="user__username", team="team__name")


class ScopedGrantsQuery(GrantsQuery):
    environment: str | None = None
    stack: str | None = None


class GrantIn(Body):
    role: Role
    user: str | None = Field(None, description="Name either this or a team")
    team: str | None = None

    def role_and_holder(self) -> dict[str, Any]:
        if (self.user is None) == (self.team is None):
            raise Invalid("Name either a user or a team.")
        if self.user is None:
            return {"role": self.role, "team": team_named(self.team, field="team")}
        [user] = users_named([self.user], field="user")
        if not user.is_active:
            raise Invalid(f"{user} is deactivated. Activate them first.", field="user")
        return {"role": self.role, "user": user}


class ScopedGrantIn(GrantIn):
    environment: str = Field("", description="Name either this or a stack")
    stack: str = ""


class GrantOut(Schema):
    """With neither an environment nor a stack, it holds on the whole portal."""

    id: int = Field(description="Global and scoped roles are numbered apart")
    role: Role
    user: str | None = Field(None, alias="user.username")
    team: str | None = Field(None, alias="team.name")
    environment: str | None = Field(None, alias="environment.slug")
    stack: str | None = Field(None, alias="stack.slug")


@router.get("/roles/global", response=list[GrantOut])
def list_global_roles(
    request: ApiRequest, response: HttpResponse, query: Query[GrantsQuery]
) -> list[GlobalGrant]:
    require_portal_admin(request.auth.actor)
    grants = GlobalGrant.objects.filter(query.held()).select_related("user", "team")
    return query.cut(grants.order_by("pk"), request, response)


@router.post("/roles/global", response={201: GrantOut})
def grant_global_role(request: ApiRequest, body: GrantIn) -> Status[GlobalGrant]:
    require_portal_admin(request.auth.actor)
    return Status(201, global_grant_create(actor=request.auth.actor, **body.role_and_holder()))


@router.delete("/roles/global/{global_grant_id}", response={204: None})
def revoke_global_role(request: ApiRequest, global_grant_id: int) -> Status[None]:
    grant = administered(request, GlobalGrant.objects.all(), pk=global_grant_id)
    global_grant_revoke(actor=request.auth.actor, grant=grant)
    return Status(204, None)


@router.get("/roles/scoped", response=list[GrantOut])
def list_scoped_roles(
    request: ApiRequest, response: HttpResponse, query: Query[ScopedGrantsQuery]
) -> list[ScopedGrant]:
    require_portal_admin(request.auth.actor)
    grants = ScopedGrant.objects.filter(
        query.held(), query.matching(environment="environment__slug", stack="stack__slug")
    ).select_related("user", "team", "environment", "stack")
    return query.cut(grants.order_by("pk"), request, response)


@router.post("/roles/scoped", response={201: GrantOut})
def grant_scoped_role(request: ApiRequest, body: ScopedGrantIn) -> Status[ScopedGrant]:
    require_portal_admin(request.auth.actor)
    values = body.role_and_holder()
    if bool(body.environment) == bool(body.stack):
        raise Invalid("Name either an environment or a stack.")
    scope = request.auth.stack(body.stack) if body.stack else environment_named(body.environment)
    return Status(201, scoped_grant_create(actor=request.auth.actor, scope=scope, **values))


@router.delete("/roles/scoped/{grant_id}", response={204: None})
def revoke_scoped_role(request: ApiRequest, grant_id: int) -> Status[None]:
    grant = administered(request, ScopedGrant.objects.all(), pk=grant_id)
    scoped_grant_revoke(actor=request.auth.actor, grant=grant)
    return Status(204, None)


@router.get("/stacks/{slug}/roles", response=list[GrantOut])
def list_stack_roles(
    request: ApiRequest, response: HttpResponse, slug: str, query: Query[GrantsQuery]
) -> list[Grant]:
    """Every role that holds on the stack, the widest first."""
    return query.cut(grants_on(request.auth.stack(slug), query.held()), request, response)


@router.post("/stacks/{slug}/roles", response={201: GrantOut})
def grant_stack_role(request: ApiRequest, slug: str, body: GrantIn) -> Status[ScopedGrant]:
    stack = administered_stack(request, slug)
    grant = scoped_grant_create(actor=request.auth.actor, scope=stack, **body.role_and_holder())
    return Status(201, grant)


@router.delete("/stacks/{slug}/roles/{grant_id}", response={204: None})
def revoke_stack_role(request: ApiRequest, slug: str, grant_id: int) -> Status[None]:
    grant = found(administered_stack(request, slug).grants.all(), pk=grant_id)
    scoped_grant_revoke(actor=request.auth.actor, grant=grant)
    return Status(204, None)
