"""What a stack's state held when the portal last read it."""

import json
from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from ninja import Field, Query, Schema

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Router
from apps.inventory.models import Output, Resource

router = Router()


class StackResourcesQuery(Paging):
    q: str = Field("", description="Text to find in addresses and IDs")
    type: str = ""


class StackResourceOut(Schema):
    address: str
    mode: str
    type: str
    provider: str
    id: str = Field(alias="provider_id")
    arn: str
    status: str = Field(description="Empty, `tainted` or `deposed`")


class StackOutputOut(Schema):
    name: str
    sensitive: bool
    value: Any = Field(description="Null for a sensitive output")

    @staticmethod
    def resolve_value(output: Output) -> object:
        return None if output.sensitive else json.loads(output.value_json)


@router.get("/stacks/{slug}/resources", response=list[StackResourceOut])
def list_stack_resources(
    request: ApiRequest, response: HttpResponse, slug: str, query: Query[StackResourcesQuery]
) -> list[Resource]:
    found = request.auth.stack(slug).resources.filter(
        Q(address__icontains=query.q) | Q(provider_id__icontains=query.q),
        Q(type=query.type) if query.type else Q(),
    )
    return query.cut(found, request, response)


@router.get("/stacks/{slug}/outputs", response=list[StackOutputOut])
def list_stack_outputs(
    request: ApiRequest, response: HttpResponse, slug: str, paging: Query[Paging]
) -> list[Output]:
    """By name. A secret that shows up in another output's value is masked there."""
    return paging.cut(request.auth.stack(slug).outputs.all(), request, response)
