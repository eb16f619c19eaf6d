"""Readiness of the fleet and of one stack."""

from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.fleet.filters import ReadinessFilters
from apps.console.shared.paging import Pager
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import csv_response
from apps.fleet.readiness.evidence import EXAMINED_WITHIN
from apps.fleet.readiness.reports import FleetReadiness, Readiness, fleet_readiness, stack_readiness
from apps.fleet.readiness.verdicts import Verdict

_HEADER = ("stack", "environment", "item", "verdict", "evidence", "fix")


@require_safe
def index(request: ConsoleRequest) -> HttpResponse:
    visible = request.access.stacks()
    filters = ReadinessFilters(request.GET, visible)
    fleet = fleet_readiness(visible, **filters.scope) if filters.is_valid() else FleetReadiness([])
    item, verdict = (filters.cleaned_data.get(name, "") for name in ("item", "verdict"))
    page = Paginator(fleet.having(item, verdict), 50).get_page(request.GET.get("page"))
    context = {
        "filters": filters,
        "fleet": fleet,
        "item": item,
        "pager": Pager(page, request.GET, anchor="#stacks"),
        "rows": [
            (each, each.results(item, "" if item else verdict or Verdict.FAIL)) for each in page
        ],
        "listed": Verdict(verdict or Verdict.FAIL),
        "examined_within": EXAMINED_WITHIN.days,
    }
    return render(request, "fleet/readiness.html", context)


@require_safe
def download_items(request: ConsoleRequest) -> StreamingHttpResponse:
    fleet, _ = _asked_for(request)
    rows = ((item.id, item.passes_when, *counts.values()) for item, counts in fleet.tallies)
    return csv_response("readiness-items", ("item", "passes_when", *Verdict.values), rows)


@require_safe
def download_stacks(request: ConsoleRequest) -> StreamingHttpResponse:
    fleet, chosen = _asked_for(request)
    return _download("readiness", fleet.stacks, chosen["item"], chosen["verdict"])


@require_safe
def of_stack(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    context = {
        "stack": stack,
        "readiness": stack_readiness(stack),
        "examined_within": EXAMINED_WITHIN.days,
    }
    return render(request, "fleet/stack_readiness.html", context)


@require_safe
def download_stack(request: ConsoleRequest, slug: str) -> StreamingHttpResponse:
    stack = request.access.stack(slug)
    return _download(f"readiness-{stack.slug}", [stack_readiness(stack)])


def _asked_for(request: ConsoleRequest) -> tuple[FleetReadiness, dict[str, str]]:
    visible = request.access.stacks()
    filters = ReadinessFilters(request.GET, visible)
    chosen = filters.require_valid()
    return fleet_readiness(visible, **filters.scope), chosen


def _download(
    name: str, stacks: list[Readiness], item: str = "", verdict: str = ""
) -> StreamingHttpResponse:
    rows = (
        (each.stack, each.stack.environment, about.id, result.verdict, result.evidence, result.fix)
        for each in stacks
        for about, result in each.results(item, verdict)
    )
    return csv_response(name, _HEADER, rows)
