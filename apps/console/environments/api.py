from django.db import transaction
from django.http import HttpResponse
from ninja import Query, Schema, Status

from apps.accounts.permissions import require_portal_admin
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch
from apps.console.shared.api.lookups import administered, locked
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.stacks.models import Environment
from apps.stacks.services.environments import environment_save

router = Router()

_DEFAULTS = Environment()


class EnvironmentsQuery(Paging):
    is_production: bool | None = None


class EnvironmentIn(Body):
    slug: str
    required_approvals: int = _DEFAULTS.required_approvals
    plan_lifetime_hours: int = _DEFAULTS.plan_lifetime_hours
    is_production: bool = _DEFAULTS.is_production
    worker_pool: str = _DEFAULTS.worker_pool


class EnvironmentPatch(Patch, EnvironmentIn):
    slug: str = ""


class EnvironmentOut(Schema):
    slug: str
    required_approvals: int
    plan_lifetime_hours: int
    is_production: bool
    worker_pool: str


@router.get("/environments", response=list[EnvironmentOut])
def list_environments(
    request: ApiRequest, response: HttpResponse, query: Query[EnvironmentsQuery]
) -> list[Environment]:
    require_portal_admin(request.auth.actor)
    environments = Environment.objects.filter(query.matching(is_production="is_production"))
    return query.cut(environments, request, response)


@router.post("/environments", response={201: EnvironmentOut})
def create_environment(request: ApiRequest, body: EnvironmentIn) -> Status[Environment]:
    require_portal_admin(request.auth.actor)
    return Status(201, environment_save(actor=request.auth.actor, **body.given()))


@router.get("/environments/{environment_name}", response=EnvironmentOut)
def get_environment(request: ApiRequest, environment_name: str) -> Environment:
    return administered(request, Environment.objects.all(), slug=environment_name)


@router.patch("/environments/{environment_name}", response=EnvironmentOut)
@transaction.atomic
def change_environment(
    request: ApiRequest, environment_name: str, body: EnvironmentPatch
) -> Environment:
    row = administered(request, locked(Environment), slug=environment_name)
    return environment_save(actor=request.auth.actor, environment=row, **body.over(row))
