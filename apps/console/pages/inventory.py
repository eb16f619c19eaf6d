"""The list of stacks, with its search and filters."""

from collections import Counter
from collections.abc import Iterable

from django import forms
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.accounts.models import Role
from apps.console.pages import exports
from apps.console.pages.paging import paged
from apps.console.requests import ConsoleRequest
from apps.drift.models import DriftStatus
from apps.drift.selectors import Standing, standings_of, with_drift_status
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack

_NEVER_RUN = "never"
_SEARCHED = ("slug", "description", "path", "repository__name")
_LOOKUPS = {"environment": "environment__slug", "team": "owner_team__name", "tag": "tags__name"}


class Filters(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Name, path or repository"}),
    )
    environment = forms.ChoiceField(label="Environment", required=False)
    team = forms.ChoiceField(label="Team", required=False)
    tag = forms.ChoiceField(label="Tag", required=False)
    status = forms.ChoiceField(
        label="Last run",
        required=False,
        choices=[("", "Any"), *Status.choices, (_NEVER_RUN, "Never run")],
    )
    drift = forms.ChoiceField(
        label="Drift", required=False, choices=[("", "Any"), *DriftStatus.choices]
    )
    archived = forms.BooleanField(label="Archived", required=False)

    def __init__(self, query: QueryDict, stacks: QuerySet[Stack]) -> None:
        """Offers only what is on these stacks, so that it names nothing hidden."""
        super().__init__(query)
        self._stacks = stacks
        for name, lookup in _LOOKUPS.items():
            self._offer(name, stacks.order_by(lookup).values_list(lookup, flat=True).distinct())

    def _offer(self, name: str, values: Iterable[str | None]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [("", "Any"), *((value, value) for value in values if value)]
        field.error_messages["invalid_choice"] = f"No stack has the {name} “%(value)s”."

    def matches(self) -> QuerySet[Stack]:
        if not self.is_valid():
            return self._stacks.none()
        chosen = self.cleaned_data
        stacks = self._stacks.filter(
            archived_at__isnull=not chosen["archived"],
            **{lookup: chosen[name] for name, lookup in _LOOKUPS.items() if chosen[name]},
        )
        for word in chosen["q"].split():
            anywhere = [(f"{column}__icontains", word) for column in _SEARCHED]
            stacks = stacks.filter(Q(*anywhere, _connector=Q.OR))
        if status := chosen["status"]:
            wanted = None if status == _NEVER_RUN else status
            stacks = stacks.alias(last_status=_of_last_run("status")).filter(last_status=wanted)
        if drift := chosen["drift"]:
            stacks = stacks.filter(
                pk__in=with_drift_status(stacks).filter(Q(drift=drift)).values("pk")
            )
        return stacks


@require_safe
def stacks(request: ConsoleRequest) -> HttpResponseBase:
    filters = Filters(request.GET, request.access.stacks())
    if exports.wants_csv(request):
        listed = with_drift_status(filters.matches()).annotate(last_run=_of_last_run("status"))
        return exports.columns_as_csv("stacks", listed, exports.STACKS)
    pager = paged(
        filters.matches()
        .select_related("environment", "repository", "owner_team", "inventory")
        .prefetch_related("tags"),
        request.GET,
    )
    context = {
        "filters": filters,
        "pager": pager,
        "rows": _rows(list(pager.page)),
        "may_add": request.access.is_portal_admin
        or request.access.environments(Role.ADMIN).exists(),
    }
    return render(request, "console/stacks.html", context)


def _of_last_run(column: str) -> Subquery:
    runs = Run.objects.filter(stack=OuterRef("pk")).exclude(kind__in=Run.CHECK_KINDS)
    return Subquery(runs.values(column)[:1])


def _rows(stacks: list[Stack]) -> list[tuple[Stack, Run | None, int, Standing]]:
    """Each stack with its last run, how many of its runs need approval, and its drift."""
    listed = Stack.objects.filter(pk__in=[stack.pk for stack in stacks])
    newest = listed.values(run=_of_last_run("pk"))
    last = {run.stack_id: run for run in Run.objects.filter(pk__in=newest)}
    waiting = Run.objects.filter(stack__in=listed, status=Status.NEEDS_APPROVAL)
    pending = Counter(waiting.values_list("stack", flat=True))
    drift = standings_of(stacks)
    return [(stack, last.get(stack.pk), pending[stack.pk], drift[stack.pk]) for stack in stacks]
