"""An organisation's own policies."""

from typing import Any, Literal

from django.db import transaction
from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.accounts.permissions import require_portal_admin
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch
from apps.console.shared.api.lookups import administered, environments_named, locked, team_named
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.policies.models import RegoSet
from apps.policies.services import rego_set_delete, rego_set_save
from iacportal.tf.policy import rego

router = Router()


class RegoSetsQuery(Paging):
    name: str | None = None
    environment: str | None = None


class RegoSetIn(Body):
    name: str
    files: dict[str, str] = Field(description="Every file's name and text")
    environments: list[str] = Field([], max_length=1000)
    deny_level: Literal["block", "review"] = "block"
    extra_approver: bool = Field(False, description="Only at the `review` level")
    team: str | None = Field(None, description="One approver must be in it. Only at `review`")


class RegoSetPatch(Patch, RegoSetIn):
    name: str = ""
    files: dict[str, str] = Field({}, description="Replaces all of its files")


class RegoDemandsOut(Schema):
    name: str
    deny_level: Literal["block", "review"]
    extra_approver: bool
    team: str | None = Field(None, alias="team.name")


class RegoSetOut(RegoDemandsOut):
    id: int
    environments: list[str]

    @staticmethod
    def resolve_environments(rego_set: RegoSet) -> list[str]:
        return [environment.slug for environment in rego_set.environments.all()]


class RegoSetWithFilesOut(RegoSetOut):
    files: dict[str, str]


@router.get("/rego-sets", response=list[RegoSetOut])
def list_rego_sets(
    request: ApiRequest, response: HttpResponse, query: Query[RegoSetsQuery]
) -> list[RegoSet]:
    require_portal_admin(request.auth.actor)
    sets = RegoSet.objects.filter(query.matching(name="name", environment="environments__slug"))
    listed = sets.defer("files").select_related("team").prefetch_related("environments")
    return query.cut(listed, request, response)


@router.post("/rego-sets", response={201: RegoSetWithFilesOut})
def create_rego_set(request: ApiRequest, body: RegoSetIn) -> Status[RegoSet]:
    require_portal_admin(request.auth.actor)
    return Status(201, rego_set_save(actor=request.auth.actor, **_service_arguments(body)))


@router.get("/rego-sets/{rego_set_id}", response=RegoSetWithFilesOut)
def get_rego_set(request: ApiRequest, rego_set_id: int) -> RegoSet:
    return administered(request, RegoSet.objects.all(), pk=rego_set_id)


@router.patch("/rego-sets/{rego_set_id}", response=RegoSetWithFilesOut)
@transaction.atomic
def change_rego_set(request: ApiRequest, rego_set_id: int, body: RegoSetPatch) -> RegoSet:
    row = administered(request, locked(RegoSet), pk=rego_set_id)
    values = body.over(row) | {"environments": row.environments.all()} | _service_arguments(body)
    return rego_set_save(actor=request.auth.actor, rego_set=row, **values)


@router.delete("/rego-sets/{rego_set_id}", response={204: None})
def delete_rego_set(request: ApiRequest, rego_set_id: int) -> Status[None]:
    row = administered(request, RegoSet.objects.all(), pk=rego_set_id)
    rego_set_delete(actor=request.auth.actor, rego_set=row)
    return Status(204, None)


def _service_arguments(body: RegoSetIn) -> dict[str, Any]:
    values = body.given()
    if "files" in values:
        values["files"] = {
            name: rego.policy_text(name, text.encode()) for name, text in body.files.items()
        }
    if "environments" in values:
        values["environments"] = environments_named(body.environments, field="environments")
    if "team" in values:
        values["team"] = team_named(body.team, field="team")
    return values
