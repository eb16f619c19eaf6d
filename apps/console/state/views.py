"""A stack's State tab: its versions, their masked comparison, and recovery drills."""

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from apps.console.operations.lock import lock_status
from apps.console.operations.panels import operations_offered
from apps.console.shared.paging import Pager, paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import columns_as_csv, wants_csv
from apps.core.errors import Invalid
from apps.drills.selectors import drills_of
from apps.drills.services import drill_request
from apps.states.comparing import PAGE_SIZE, state_compare
from apps.states.history import history_of
from apps.states.versions import versions_of

_VERSIONS_PER_PAGE = 25
_RECENT_DRILLS = 5
_RECENT_CHOICES = 500
_CSV_COLUMNS = {
    "serial": "serial",
    "lineage": "lineage",
    "stored": "created_at",
    "bytes": "size",
    "run": "run",
    "snapshot": "is_snapshot",
    "written outside": "written_outside",
    "pruned": "pruned_at",
}


@require_safe
def history(request: ConsoleRequest, slug: str) -> HttpResponseBase:
    stack = request.access.stack(slug)
    if wants_csv(request):
        return columns_as_csv(f"{stack}-state-history", history_of(stack), _CSV_COLUMNS)
    context = {
        "stack": stack,
        "pager": paged(history_of(stack), request.GET, _VERSIONS_PER_PAGE),
        "newest": versions_of(stack).first(),
        "status": lock_status(stack),
        "offered": operations_offered(stack),
        "drills": drills_of(stack)[:_RECENT_DRILLS],
    }
    return render(request, "state/history.html", context)


@require_safe
@never_cache  # Each viewing is an audit event.
def comparison(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    compared = state_compare(
        actor=request.access.actor,
        stack=stack,
        before_id=_version_id(request.GET, "before"),
        after_id=_version_id(request.GET, "after"),
    )
    sides = {"before": compared.before, "after": compared.after}
    choices = {*versions_of(stack).filter(pruned_at=None)[:_RECENT_CHOICES], *sides.values()}
    # Pinned, so that a write between two pages does not change what is compared.
    query = QueryDict(f"before={compared.before.pk}&after={compared.after.pk}")
    page = Paginator(range(len(compared.diff)), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "stack": stack,
        **sides,
        "choices": sorted(choices, key=lambda version: -version.pk),
        "counts": compared.diff.counts,
        "pager": Pager(page, query),
        "differences": compared.diff.page(page.number, PAGE_SIZE),
    }
    return render(request, "state/comparison.html", context)


@require_POST
def drill(request: ConsoleRequest, slug: str) -> HttpResponse:
    run = drill_request(
        actor=request.access.actor,
        stack=request.access.stack(slug),
        version_id=_version_id(request.POST, "version"),
    )
    return redirect("run", run.pk)


def _version_id(data: QueryDict, name: str) -> int | None:
    try:
        version_id: int | None = forms.IntegerField(required=False).clean(data.get(name))
    except forms.ValidationError:
        raise Invalid(f"“{name}” takes a version's ID. Choose one on the State tab.") from None
    return version_id
