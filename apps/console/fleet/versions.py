"""Versions across the fleet: by engine, provider and module, and stack by stack."""

from collections.abc import Iterator

from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.accounts.models import Role
from apps.console.fleet.filters import VersionFilters
from apps.console.shared.paging import Pager
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import csv_response
from apps.fleet.uses import Use
from apps.fleet.versions import Component, Release, Versions, versions_across

_HEADER = ("kind", "name", "version", "newest_in_fleet", "standing", "stack", "environment")
_PIN_HEADER = ("pinned", "pinning", "seen_by", "seen_at")


@require_safe
def index(request: ConsoleRequest) -> HttpResponse:
    """With a `name`, it lists that one's stacks."""
    visible = request.access.stacks()
    filters, found = VersionFilters(request.GET, visible), Versions([], [])
    if filters.is_valid():
        found = versions_across(visible, **filters.cleaned_data)
    name = filters.cleaned_data.get("name")
    rows: list[object] = list(_uses(found)) if name else list(found.components)
    pager = Pager(Paginator(rows, 50).get_page(request.GET.get("page")), request.GET)
    context = {
        "filters": filters,
        "found": found,
        "name": name,
        "pager": pager,
        "may_plan": request.access.can_anywhere(Role.OPERATOR),
        "slugs": sorted({use.stack.slug for *_, use in _uses(found)}) if name else [],
    }
    return render(request, "fleet/versions.html", context)


@require_safe
def download(request: ConsoleRequest) -> StreamingHttpResponse:
    visible = request.access.stacks()
    found = versions_across(visible, **VersionFilters(request.GET, visible).require_valid())
    rows = (
        (
            *(use.kind, use.name, use.version, component.newest, release.standing),
            *(use.stack.slug, use.stack.environment.slug),
            *(use.pin.holds, use.pin.how, use.seen_by, use.seen_at),
        )
        for component, release, use in _uses(found)
    )
    return csv_response("versions", _HEADER + _PIN_HEADER, rows)


def _uses(found: Versions) -> Iterator[tuple[Component, Release, Use]]:
    for component in found.components:
        for release in component.releases:
            yield from ((component, release, use) for use in release.uses)
