"""The incidents of every stack that a person may see, under a count of how those stacks stand."""

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.drift.search import LOOKUPS, UNTRIAGED, incidents_matching
from apps.console.shared.filters import ANY, FilterForm
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import columns_as_csv, wants_csv
from apps.drift.models import DriftStatus, Incident, Triage
from apps.drift.selectors import incidents_visible, summaries_of
from apps.stacks.permissions import Access

_COUNTED = (
    DriftStatus.IN_SYNC,
    DriftStatus.DRIFTED,
    DriftStatus.UNAPPLIED,
    DriftStatus.ASSERTION_FAILED,
    DriftStatus.CHECK_FAILED,
    DriftStatus.UNKNOWN,
)
_CSV_COLUMNS = {
    "incident": "pk",
    "stack": "stack__slug",
    "environment": "stack__environment__slug",
    "address": "address",
    "team": "stack__owner_team__name",
    "assignee": "assignee__username",
    "triage": "triage",
    "first seen": "first_seen_at",
    "last seen": "last_seen_at",
    "closed": "closed_at",
}


class Filters(FilterForm):
    environment = team = owner = forms.ChoiceField()
    triage = forms.ChoiceField(choices=[ANY, (UNTRIAGED, "Needs triage"), *Triage.choices])
    state = forms.ChoiceField(choices=[("", "Open"), ("closed", "Closed")])
    mine = forms.BooleanField()

    def __init__(self, query: QueryDict, access: Access) -> None:
        super().__init__(query)
        self._access = access
        offered = {name: LOOKUPS[name] for name in ("environment", "team", "owner")}
        self.offer(incidents_visible(access), offered)

    def matches(self) -> QuerySet[Incident]:
        if not self.is_valid():
            return Incident.objects.none()
        return incidents_matching(self._access, **self.cleaned_data)


@require_safe
def index(request: ConsoleRequest) -> HttpResponseBase:
    filters = Filters(request.GET, request.access)
    if wants_csv(request):
        return columns_as_csv("incidents", filters.matches(), _CSV_COLUMNS)
    stacks = request.access.stacks().filter(archived_at=None)
    summaries = summaries_of(stacks)
    rows = [(stack, summaries[stack.pk]) for stack in stacks]
    by_status = {status: [row for row in rows if row[1].status == status] for status in _COUNTED}
    context = {
        "filters": filters,
        "has_csv": True,
        "pager": paged(filters.matches(), request.GET),
        "counts": [(status, len(found)) for status, found in by_status.items()],
        "failed": by_status[DriftStatus.CHECK_FAILED],
        "overdue": [stack for stack, summary in rows if summary.is_overdue],
    }
    return render(request, "drift/fleet.html", context)
