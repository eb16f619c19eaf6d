from datetime import datetime

from django.db import transaction
from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.accounts.permissions import require_portal_admin
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch
from apps.console.shared.api.lookups import administered, locked
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.runs.hosts import SeenHost, hosts_seen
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
    apply_when_approved: bool = Field(False, description="The last approval applies a plan")
    worker_pool: str = _DEFAULTS.worker_pool
    allowed_hosts: list[str] = Field([], description="Empty allows every host")
    hosts_report_only: bool = Field(False, description="Hosts are recorded, and none is refused")
    allowed_providers: list[str] = Field([], description="Empty allows every provider")
    allowed_modules: list[str] = Field([], description="Empty allows every module source")
    refuse_external_in_previews: bool = False


class EnvironmentPatch(Patch, EnvironmentIn):
    slug: str = ""


class EnvironmentOut(Schema):
    slug: str
    required_approvals: int
    plan_lifetime_hours: int
    is_production: bool
    apply_when_approved: bool
    worker_pool: str
    allowed_hosts: list[str]
    hosts_report_only: bool
    allowed_providers: list[str]
    allowed_modules: list[str]
    refuse_external_in_previews: bool


class SeenHostOut(Schema):
    host: str = Field(alias="contact.host")
    port: int | None = Field(alias="contact.port", description="Null if it was only looked up")
    entry: str | None = Field(description="What would allow it. Null if nothing can")
    allowed: bool = Field(alias="is_allowed", description="Whether the list has it now")
    runs: int
    stacks: list[str]
    only_previews: bool
    last_run: int
    last_seen: datetime

    @staticmethod
    def resolve_entry(seen: SeenHost) -> str | None:
        return str(seen.contact) if seen.contact.can_be_listed else None

    @staticmethod
    def resolve_runs(seen: SeenHost) -> int:
        return len(seen.runs)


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


@router.get("/environments/{environment_name}/hosts", response=list[SeenHostOut])
def list_environment_hosts(
    request: ApiRequest, response: HttpResponse, environment_name: str, query: Query[Paging]
) -> list[SeenHost]:
    """What its runs asked for in the last 30 days. Those that its list lacks come first."""
    environment = administered(request, Environment.objects.all(), slug=environment_name)
    return query.cut(hosts_seen(environment), request, response)
