"""The code beside a plan: its card, which the run's page fetches, and its own page."""

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.code.sheet import Sheet
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Invalid, NotFound
from apps.plans.code import code_of
from apps.runs.models import Run
from apps.runs.selectors import run_get


@require_safe
def card(request: ConsoleRequest, run_id: int) -> HttpResponse:
    run, earlier, sheet = _asked_for(request, run_id)
    files = sheet.beside_plan(is_all_to_review=earlier is not None) if sheet else []
    context = {"run": run, "earlier": earlier, "sheet": sheet, "files": files}
    return render(request, "code/card.html", context)


@require_safe
def page(request: ConsoleRequest, run_id: int) -> HttpResponse:
    """All of it, one `file` of it, or the lines of one `address`."""
    run, earlier, sheet = _asked_for(request, run_id)
    address, position, files = request.GET.get("address", ""), _number(request, "file"), []
    if sheet and position is not None:
        if not (files := sheet.files[position : position + 1]):
            raise NotFound(f"The code of run {run_id} has no such file.")
        files[0].is_open = True
    elif sheet:
        files = sheet.at(address) if address else sheet.whole()
    context = {"run": run, "earlier": earlier, "sheet": sheet, "files": files, "address": address}
    return render(request, "code/page.html", context | {"is_part": address or position is not None})


def _asked_for(request: ConsoleRequest, run_id: int) -> tuple[Run, int | None, Sheet | None]:
    run, earlier = run_get(request.access, run_id), _number(request, "since")
    diff = code_of(run, earlier=earlier)
    return run, earlier, Sheet(diff) if diff else None


def _number(request: ConsoleRequest, name: str) -> int | None:
    if not (text := request.GET.get(name, "")):
        return None
    if not (text.isdecimal() and len(text) < 18):
        raise Invalid(f"`{name}` takes a number.")
    return int(text)
