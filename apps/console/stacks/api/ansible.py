from typing import Any

from django.http import HttpResponse
from ninja import Field, Query

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Body, Router
from apps.inventory.ansible import DEFAULT_OUTPUT, ansible_inventory
from iacportal.tf.formats import jsontext

router = Router()


class AnsibleQuery(Body):
    stack: list[str] = Field(min_length=1, max_length=100, description="Repeat it for several")
    output: str = Field(DEFAULT_OUTPUT, max_length=200, description="The output with the hosts")


@router.get("/ansible/inventory", response=dict[str, Any])
def get_ansible_inventory(request: ApiRequest, query: Query[AnsibleQuery]) -> HttpResponse:
    """The hosts in these stacks' outputs, as an inventory script prints them for `--list`."""
    stacks = [request.auth.stack(slug) for slug in dict.fromkeys(query.stack)]
    inventory = ansible_inventory(stacks, output=query.output)
    return HttpResponse(jsontext.encode(inventory), content_type="application/json")
