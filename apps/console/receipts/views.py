"""The receipts of every stack that a person may see, and their downloads."""

from django import forms
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.receipts import downloads
from apps.console.receipts.downloads import COLUMNS, cells_of
from apps.console.shared.filters import Day, FilterForm, menu_of
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import csv_response
from apps.core.errors import Invalid
from apps.receipts.selectors import Selection
from apps.receipts.services import receipt_fetch
from apps.runs.selectors import run_get
from apps.stacks.permissions import Access

_CHOSEN_BY = {"environment": "environment__slug", "team": "owner_team__name"}


def _day(label: str) -> Day:
    invalid = {"invalid": "Give a day as YYYY-MM-DD."}
    return Day(label=label, input_formats=["%Y-%m-%d"], error_messages=invalid)


class Filters(FilterForm):
    stack = forms.CharField(
        max_length=80, widget=forms.TextInput({"placeholder": "Its exact name"})
    )
    since = _day("From")
    until = _day("To")
    environment = forms.CharField()
    team = forms.CharField()

    def __init__(self, query: QueryDict, access: Access) -> None:
        """Offers only what is on visible stacks, so that it names nothing hidden."""
        super().__init__(query)
        self._access = access
        for name, lookup in _CHOSEN_BY.items():
            known = access.stacks().order_by().values_list(lookup, flat=True).distinct()
            values = sorted(filter(None, {*known, query.get(name)}))
            self.fields[name].widget = forms.Select(choices=menu_of(values))

    def selection(self) -> Selection | None:
        if not self.is_valid():
            return None
        try:
            return Selection(access=self._access, **self.cleaned_data)
        except Invalid as error:
            self.add_error(error.field, error.detail)
            return None


@require_safe
def index(request: ConsoleRequest) -> HttpResponse:
    filters = Filters(request.GET, request.access)
    context: dict[str, object] = {"filters": filters, "max_archived": downloads.MAX_ARCHIVED}
    if selection := filters.selection():
        context["pager"] = paged(selection.receipts(), request.GET)
        context["pending"] = selection.owed().count()
    return render(request, "receipts/page.html", context)


@require_safe
def spreadsheet(request: ConsoleRequest) -> HttpResponseBase:
    return csv_response("receipts", COLUMNS, cells_of(_selection(request).receipts()))


@require_safe
def archive(request: ConsoleRequest) -> HttpResponseBase:
    return downloads.archive_response(_selection(request))


@require_safe
def receipt(
    request: ConsoleRequest, run_id: int, receipt_number: int | None = None
) -> HttpResponse:
    run = run_get(request.access, run_id)
    return downloads.receipt_response(receipt_fetch(run=run, number=receipt_number))


def _selection(request: ConsoleRequest) -> Selection:
    filters = Filters(request.GET, request.access)
    return filters.selection() or Selection(access=request.access, **filters.require_valid())
