"""Freezes: seeing them, declaring one and lifting one."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from apps.accounts.models import Role
from apps.console.shared.forms import Form, form_page, line, posted
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import columns_as_csv, wants_csv
from apps.core.errors import Forbidden
from apps.core.schedule import time_zones
from apps.policies import freezes
from apps.policies.models import Freeze
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access

_CSV_COLUMNS = {
    "environment": "environment__slug",
    "stack": "stack__slug",
    "reason": "reason",
    "from": "starts_at",
    "until": "ends_at",
    "cron": "cron",
    "time zone": "time_zone",
    "length": "length",
    "declared by": "declared_by",
}

Scopes = dict[str, Environment | Stack]


class FreezeForm(Form):
    scope = forms.ChoiceField(label="Freeze")
    reason = forms.CharField(max_length=500, help_text="Shown to everyone whom it holds up.")

    def __init__(self, data: QueryDict | None, *, scopes: Scopes) -> None:
        super().__init__(data)
        self._scopes = scopes
        choices = [(name, name.capitalize()) for name in scopes]
        self.fields["scope"] = forms.ChoiceField(label="Freeze", choices=choices)

    def clean_scope(self) -> Environment | Stack:
        return self._scopes[self.cleaned_data["scope"]]


def _moment(**options: Any) -> forms.DateTimeField:
    return forms.DateTimeField(widget=forms.DateTimeInput({"type": "datetime-local"}), **options)


class OnceForm(FreezeForm):
    starts_at = _moment(label="From", required=False, help_text="Leave it empty to start now.")
    ends_at = _moment(label="Until", help_text=f"Both times are in {settings.TIME_ZONE}.")


class RecurringForm(FreezeForm):
    cron = forms.CharField(
        label="Each window starts",
        max_length=200,
        widget=line("0 16 * * FRI"),
        help_text="In cron: minute, hour, day of month, month, day of week.",
    )
    time_zone = forms.ChoiceField(
        choices=lambda: [(name, name) for name in time_zones()], initial=settings.TIME_ZONE
    )
    hours = forms.FloatField(
        label="And lasts, in hours", help_text="Friday 16:00 to Monday 08:00 is 64."
    )


@require_safe
def index(request: ConsoleRequest) -> HttpResponseBase:
    access = request.access
    if wants_csv(request):
        return columns_as_csv("freezes", freezes.freezes_visible(access), _CSV_COLUMNS)
    windows = freezes.windows_of(freezes.freezes_visible(access))
    context = {
        "windows": [(each, access.can(Role.ADMIN, each.freeze.scope)) for each in windows],
        "may_declare": access.environments(Role.ADMIN).exists()
        or access.stacks(Role.ADMIN).exists(),
    }
    return render(request, "policy/freezes.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def once(request: ConsoleRequest) -> HttpResponse:
    return _declare(request, OnceForm, freezes.freeze_once, "A one-off freeze")


@require_http_methods(["GET", "HEAD", "POST"])
def recurring(request: ConsoleRequest) -> HttpResponse:
    return _declare(request, RecurringForm, freezes.freeze_recurring, "A recurring freeze")


@require_POST
def lift(request: ConsoleRequest, freeze_id: int) -> HttpResponse:
    freeze = get_object_or_404(freezes.freezes_visible(request.access), pk=freeze_id)
    freezes.freeze_lift(actor=request.access.actor, freeze=freeze)
    messages.success(request, f"The freeze of {freeze.scope} is lifted.")
    return redirect("freezes")


def _declare(
    request: ConsoleRequest,
    form_class: type[FreezeForm],
    service: Callable[..., Freeze],
    title: str,
) -> HttpResponse:
    if not (scopes := _scopes(request.access)):
        raise Forbidden("A freeze needs the admin role on an environment or a stack.")
    form = form_class(posted(request), scopes=scopes)
    if form.is_valid():
        with form.showing_refusals():
            freeze = service(actor=request.access.actor, **form.cleaned_data)
            messages.success(request, f"The freeze of {freeze.scope} is declared.")
            return redirect("freezes")
    return form_page(request, "policy/new_freeze.html", form, title=title)


def _scopes(access: Access) -> Scopes:
    environments = {f"environment {each}": each for each in access.environments(Role.ADMIN)}
    stacks = access.stacks(Role.ADMIN).filter(archived_at=None)
    return {**environments, **{f"stack {each}": each for each in stacks}}
