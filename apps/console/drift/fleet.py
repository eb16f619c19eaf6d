"""The incidents of every stack that a person may see, under a count of how those stacks stand."""

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.drift.search import LOOKUPS, UNTRIAGED, incidents_matching
from apps.console.shared import exports
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.drift.models import DriftStatus, Incident, Triage
from apps.drift.selectors import incidents_visible, summaries_of
from apps.stacks.permissions import Access

_COUNTED = (
    DriftStatus.IN_SYNC,
    DriftStatus.DRIFTED,
    DriftStatus.UNAPPLIED,
    DriftStatus.CHECK_FAILED,
    DriftStatus.UNKNOWN,
)


class Filters(forms.Form):
    environment = forms.ChoiceField()
    team = forms.ChoiceField()
    owner = forms.ChoiceField()
    triage = forms.ChoiceField(
        required=False, choices=[("", "Any"), (UNTRIAGED, "Needs triage"), *Triage.choices]
    )
    state = forms.ChoiceField(required=False, choices=[("", "Open"), ("closed", "Closed")])
    mine = forms.BooleanField(label="Mine", required=False)

    def __init__(self, query: QueryDict, access: Access) -> None:
        """Offers only what is on visible incidents, so that it names nothing hidden."""
        super().__init__(query)
        self._access = access
        for name in ("environment", "team", "owner"):
            lookup = LOOKUPS[name]
            values = incidents_visible(access).order_by(lookup).values_list(lookup, flat=True)
            self.fields[name] = forms.ChoiceField(
                required=False,
                choices=[("", "Any"), *((value, value) for value in values.distinct() if value)],
                error_messages={"invalid_choice": f"No incident has the {name} “%(value)s”."},
            )

    def matches(self) -> QuerySet[Incident]:
        if not self.is_valid():
            return Incident.objects.none()
        return incidents_matching(self._access, **self.cleaned_data)


@require_safe
def index(request: ConsoleRequest) -> HttpResponseBase:
    filters = Filters(request.GET, request.access)
    if exports.wants_csv(request):
        return exports.columns_as_csv("incidents", filters.matches(), exports.INCIDENTS)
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
