"""The parts of a review that are fetched on demand. Each takes a run's ID or an upload's."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from apps.console.review.dependents import picture_of
from apps.console.review.diff import SHOWN_AT_FIRST, Diff
from apps.console.shared.paging import Pager, paged
from apps.console.shared.requests import ConsoleRequest
from apps.core.text import storable
from apps.plans.uploads import upload_get
from apps.runs.selectors import run_get

_ROWS_PER_PAGE = 2000
_ITEMS_PER_FETCH = 100


@require_safe
def change(request: ConsoleRequest, section: str, position: int, **owner: int) -> HttpResponse:
    diff = _diff(request, owner)
    entry = get_object_or_404(diff.owner.changes, section=section, position=position)
    rows = Paginator(entry.diff.rows, _ROWS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "diff": diff,
        "change": entry,
        "findings": diff.owner.findings.filter(address=entry.address),
        "picture": picture_of(entry.diff),
        "pager": Pager(rows, request.GET),
    }
    return render(request, "review/page.html", context)


@require_safe
def members(request: ConsoleRequest, section: str, position: int, **owner: int) -> HttpResponse:
    diff = _diff(request, owner)
    fold = diff.matching.filter(section=section, card=position).defer("search_text", "diff_json")
    context = {"diff": diff, "pager": paged(fold, request.GET, _ITEMS_PER_FETCH)}
    return render(request, "review/members.html", context)


@require_safe
def more_findings(request: ConsoleRequest, **owner: int) -> HttpResponse:
    diff = _diff(request, owner)
    group = {name: storable(request.GET.get(name, "")) for name in ("rule", "level")}
    rest = diff.owner.findings.filter(**group)[SHOWN_AT_FIRST:]
    context = {"diff": diff, "pager": paged(rest, request.GET, _ITEMS_PER_FETCH)}
    return render(request, "review/more_findings.html", context)


def _diff(request: ConsoleRequest, owner: dict[str, int]) -> Diff:
    if "upload_id" in owner:
        return Diff(upload_get(request.user, owner["upload_id"]), request.GET)
    return Diff(run_get(request.access, owner["run_id"]), request.GET)
