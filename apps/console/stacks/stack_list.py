"""The list of stacks, with its search and filters."""

from collections import Counter

from django import forms
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from apps.accounts.models import Role
from apps.console.drift.tags import drift_style
from apps.console.shared.badges import (
    environment_badge,
    kind_badges,
    pill,
    status_badge,
    time_badge,
)
from apps.console.shared.filters import ANY, FilterForm
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import columns_as_csv, wants_csv
from apps.drift.models import DriftStatus
from apps.drift.selectors import with_drift_status
from apps.fleet.survey import SCOPE_LOOKUPS
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Environment, Stack
from apps.stacks.selectors import tag_names
from apps.verification.selectors import verdicts_of

_NEVER_RUN = "never"
_SEARCHED = ("slug", "description", "path", "repository__name")
_COLUMNS = {
    **{name: name for name in ("pk", "slug", "path", "environment", "drift", "last_run")},
    "repository_name": "repository__name",
    "team": "owner_team__name",
    "resources_managed": "inventory__resource_count",
    "overdue_at": "drift_watch__overdue_at",
}
_SHOWN_OF_RUN = ("status", "kind", "mode", "is_emergency", "created_at")
_CSV_COLUMNS = {
    "stack": "slug",
    "environment": "environment__slug",
    "team": "owner_team__name",
    "repository": "repository__name",
    "path": "path",
    "engine": "engine",
    "last run": "last_run",
    "drift": "drift",
    "resources": "inventory__resource_count",
}


class Filters(FilterForm):
    q = forms.CharField(
        label="Search",
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Name, path or repository"}),
    )
    environment = team = tag = forms.ChoiceField()
    status = forms.ChoiceField(
        label="Last run", choices=[ANY, *Status.choices, (_NEVER_RUN, "Never run")]
    )
    drift = forms.ChoiceField(choices=[ANY, *DriftStatus.choices])
    archived = forms.BooleanField()

    def __init__(self, query: QueryDict, stacks: Q) -> None:
        super().__init__(query)
        self._stacks = Stack.objects.filter(stacks)
        self.offer(self._stacks, SCOPE_LOOKUPS)

    def matches(self) -> QuerySet[Stack]:
        if not self.is_valid():
            return self._stacks.none()
        chosen = self.cleaned_data
        stacks = self._stacks.filter(
            archived_at__isnull=not chosen["archived"],
            **{lookup: chosen[name] for name, lookup in SCOPE_LOOKUPS.items() if chosen[name]},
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
    filters = Filters(request.GET, request.access.holds(Role.VIEWER))
    if wants_csv(request):
        listed = with_drift_status(filters.matches()).annotate(last_run=_of_last_run("status"))
        return columns_as_csv("stacks", listed, _CSV_COLUMNS)
    pager = paged(filters.matches().only("pk"), request.GET)
    context = {
        "filters": filters,
        "pager": pager,
        "rows": _rows([stack.pk for stack in pager.page]),
        "may_select": request.access.can_anywhere(Role.OPERATOR),
        "may_change": request.access.can_anywhere(Role.ADMIN),
        "may_add": request.access.is_portal_admin
        or request.access.environments(Role.ADMIN).exists(),
    }
    return render(request, "stacks/list.html", context)


def _of_last_run(column: str) -> Subquery:
    runs = Run.objects.filter(stack=OuterRef("pk"), is_uploaded=False)
    return Subquery(runs.exclude(kind__in=Run.CHECK_KINDS).values(column)[:1])


def _rows(stack_ids: list[int]) -> list[dict[str, object]]:
    """Dictionaries, which are quicker to make and for a template to read than models."""
    listed = with_drift_status(Stack.objects.filter(pk__in=stack_ids))
    rows = listed.annotate(last_run=_of_last_run("pk")).values_list(*_COLUMNS.values())
    stacks = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
    runs = Run.objects.only(*_SHOWN_OF_RUN).in_bulk([stack["last_run"] or 0 for stack in stacks])
    waiting = Run.objects.filter(stack__in=stack_ids, status=Status.NEEDS_APPROVAL)
    pending = Counter(waiting.order_by().values_list("stack", flat=True))
    environments = {each.pk: environment_badge(each) for each in Environment.objects.all()}
    verdicts = verdicts_of(runs.values())
    links = {pk: _last_run_link(run, verdicts.get(pk)) for pk, run in runs.items()}
    tags, now = tag_names(stack_ids), timezone.now()
    return [
        {
            **stack,
            "environment": environments[stack["environment"]],
            "tags": tags[stack["pk"]],
            "last_run": links.get(stack["last_run"], ""),
            "drift": pill(drift_style(stack["drift"])),
            "is_overdue": stack["overdue_at"] is not None and stack["overdue_at"] <= now,
            "pending": pending[stack["pk"]],
        }
        for stack in stacks
    ]


def _last_run_link(run: Run, verdict: str | None) -> SafeString:
    return format_html(
        '<a class="last-run" href="{}">{} {} <span class="muted">{}</span></a>',
        reverse("run", args=[run.pk]),
        status_badge(run.status, verdict),
        kind_badges(run),
        time_badge(run.created_at),
    )
