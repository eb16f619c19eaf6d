"""What a stack's state held when the portal last read it."""

from typing import Any

from django.db.models import Q
from django.http import HttpResponse
from msgspec import Raw
from ninja import Field, Query, Schema

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Router
from apps.inventory.models import Output, Resource
from iacportal.tf.formats import jsontext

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
    type: Any = Field(description="As `output -json` has it. Null if sensitive, or not known yet")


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
) -> HttpResponse:
    """By name. A secret that shows up in another output's value is masked there."""
    outputs = paging.cut(request.auth.stack(slug).outputs.all(), request, response)
    # Passed on as they are stored, so that numbers keep every digit.
    response.content = jsontext.encode([_output_out(each) for each in outputs])
    return response


def _output_out(output: Output) -> dict[str, object]:
    texts = {"value": output.value_json, "type": output.type_json}
    shown = {
        key: Raw(text) if text and not output.sensitive else None for key, text in texts.items()
    }
    return {"name": output.name, "sensitive": output.sensitive, **shown}
