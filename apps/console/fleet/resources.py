"""Finding the stack that owns a resource."""

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.fleet.filters import ResourceFilters
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import csv_response
from apps.fleet.resources import Hit, every_hit, hits_of, resources_matching
from apps.fleet.survey import stacks_within

_HEADER = (
    *("stack", "environment", "team", "address", "type", "id", "arn"),
    *("managed", "status", "match", "also_managed_by"),
)


@require_safe
def index(request: ConsoleRequest) -> HttpResponse:
    visible = request.access.stacks()
    filters = ResourceFilters(request.GET, visible)
    context: dict[str, object] = {"filters": filters}
    if filters.is_valid() and (text := filters.cleaned_data["q"]):
        stacks = stacks_within(visible, **filters.scope)
        pager = paged(resources_matching(stacks, text), request.GET)
        hits = hits_of(pager.page, visible)
        context |= {
            "pager": pager,
            "hits": hits,
            "has_rivals": any(hit.rivals for hit in hits),
            "unlisted": stacks.filter(inventory=None, archived_at=None).count(),
        }
    return render(request, "fleet/resources.html", context)


@require_safe
def download(request: ConsoleRequest) -> StreamingHttpResponse:
    visible = request.access.stacks()
    filters = ResourceFilters(request.GET, visible)
    text = filters.require_valid()["q"]
    found = resources_matching(stacks_within(visible, **filters.scope), text)
    return csv_response("resources", _HEADER, map(_row, every_hit(found, visible)))


def _row(hit: Hit) -> tuple[object, ...]:
    resource, stack = hit.resource, hit.resource.stack
    return (
        *(stack.slug, stack.environment, stack.owner_team),
        *(resource.address, resource.type, resource.provider_id, resource.arn),
        *(resource.mode == "managed", resource.status, hit.match, " ".join(hit.rivals)),
    )
