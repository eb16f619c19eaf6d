"""A scan's result, and adding its root modules as stacks."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django_htmx.http import HttpResponseClientRefresh

from apps.accounts.models import Team
from apps.console.shared.forms import Form, form_page, line, posted
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.core.actor import Actor
from apps.stacks.models import Environment, Scan, Stack
from apps.stacks.services.stacks import MAX_STACKS_FROM_SCAN, stack_create_from_scan
from apps.stacks.suggestions import Suggestion, suggestions_for


class SharedForm(Form):
    engine = forms.ChoiceField(choices=Stack.Engine.choices)
    owner_team = forms.ModelChoiceField(Team.objects.all(), required=False, empty_label="No team")
    environment = forms.ModelChoiceField(
        Environment.objects.all(),
        label="Environment for rows without one",
        required=False,
        empty_label="None",
    )


class RowForm(Form):
    add = forms.BooleanField(required=False)
    slug = forms.CharField(label="Name", required=False, widget=line())
    environment = forms.ModelChoiceField(
        Environment.objects.all(), required=False, empty_label="Choose"
    )

    def __init__(self, data: QueryDict | None, suggestion: Suggestion) -> None:
        is_safe_bet = not (suggestion.existing or suggestion.has_local_state)
        initial = {**vars(suggestion), "add": is_safe_bet}
        super().__init__(data, initial=initial, prefix=suggestion.key)
        self.suggestion = suggestion
        choices = [("", "None"), *((name, name) for name in suggestion.var_files)]
        self.fields["var_file"] = forms.ChoiceField(choices=choices, required=False)
        for field in self:
            field.field.widget.attrs["aria-label"] = f"{field.label}: {suggestion.path}"


@portal_admins_only
def result(request: ConsoleRequest, scan_id: int) -> HttpResponse:
    scan = get_object_or_404(Scan.objects.select_related("repository"), pk=scan_id)
    if request.htmx and not scan.is_active:
        return HttpResponseClientRefresh()
    if scan.status != Scan.Status.FINISHED:
        template = "repositories/scan.html#waiting" if request.htmx else "repositories/scan.html"
        return render(request, template, {"scan": scan})
    data, suggestions = posted(request), suggestions_for(scan)
    form = SharedForm(data)
    rows = [
        RowForm(data, each)
        for each in sorted(suggestions, key=lambda each: bool(each.existing))[:MAX_STACKS_FROM_SCAN]
    ]
    if form.is_valid() and (added := _add_all(request.access.actor, scan, form, rows)):
        messages.success(
            request,
            f"Added {added} stack{pluralize(added)} from {scan.repository}. "
            "Open one to set its variables and make its first plan.",
        )
        return redirect("stacks")
    return form_page(
        request,
        "repositories/scan.html",
        form,
        scan=scan,
        rows=rows,
        left_out=len(suggestions) - len(rows),
        has_environment=Environment.objects.exists(),
    )


@transaction.atomic
def _add_all(actor: Actor, scan: Scan, shared: SharedForm, rows: list[RowForm]) -> int:
    """All or nothing. Every row is tried, so that one reply shows every mistake."""
    chosen = [row for row in rows if row["add"].value()]
    if not chosen:
        shared.add_error(None, "Tick at least one root module to add.")
    for_all = shared.cleaned_data
    for row in chosen:
        if row.is_valid():
            with row.showing_refusals():
                stack_create_from_scan(
                    actor=actor,
                    scan=scan,
                    suggestion=row.suggestion,
                    slug=row.cleaned_data["slug"],
                    environment=row.cleaned_data["environment"] or for_all["environment"],
                    var_file=row.cleaned_data["var_file"],
                    engine=for_all["engine"],
                    owner_team=for_all["owner_team"],
                )
    if any(row.errors for row in chosen):
        transaction.set_rollback(True)
        shared.add_error(None, "No stack was added. Correct or untick the marked rows.")
        return 0
    return len(chosen)
