"""A stack's variables: one at a time, or pasted as a file."""

from django import forms
from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST, require_safe

from apps.console.manage.forms import Form, TextField, line, lines, posted
from apps.console.manage.guards import stack_to_change
from apps.console.manage.stacks import settings_page
from apps.console.requests import ConsoleRequest
from apps.stacks.models import Variable
from apps.stacks.services import variables


class VariableForm(Form):
    kind = forms.ChoiceField(choices=Variable.Kind.choices)
    name = forms.CharField(widget=line())
    value = TextField(required=False, strip=False, widget=lines(4))
    secret = forms.BooleanField(
        required=False,
        help_text="Write-only: nobody can read it here again, and it is hidden in diffs and logs.",
    )
    hcl = forms.BooleanField(
        label="HCL", required=False, help_text='The value is a list, map or such, like ["a", "b"].'
    )
    phase = forms.ChoiceField(
        label="Given to",
        choices=Variable.Phase.choices,
        help_text="Set a name once for each phase to give plans read-only cloud credentials.",
    )

    def clean_value(self) -> str:
        """A token copied from a terminal ends in a line break, which is no part of it."""
        value: str = self.cleaned_data["value"]
        trimmed = value.rstrip("\n")
        return value if self.data.get("kind") == Variable.Kind.FILE or "\n" in trimmed else trimmed


class PasteForm(Form):
    syntax = forms.ChoiceField(
        label="Format",
        choices=[
            ("tfvars", ".tfvars or .tfvars.json: Terraform variables"),
            ("env", ".env: environment variables"),
        ],
    )
    text = TextField(strip=False, widget=lines(12))
    secret = forms.BooleanField(
        label="Store them all as secrets",
        required=False,
        help_text="Names that look secret, like db_password or API_TOKEN, always are.",
    )


@require_safe
def index(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    kinds = Variable.Kind.values
    listed = sorted(stack.variables.all(), key=lambda variable: kinds.index(variable.kind))
    return settings_page(request, "manage/stack/variables.html", Form(), stack, variables=listed)


def edit(request: ConsoleRequest, slug: str, variable_id: int | None = None) -> HttpResponse:
    stack = stack_to_change(request, slug)
    row = None if variable_id is None else get_object_or_404(stack.variables, pk=variable_id)
    shown = model_to_dict(row) | {"value": row.shown_value} if row else {}
    form = VariableForm(posted(request), initial=shown)
    if form.is_valid():
        with form.showing_refusals():
            saved = variables.variable_save(
                actor=request.access.actor, stack=stack, variable=row, **form.cleaned_data
            )
            messages.success(request, f"Saved {saved}.")
            return redirect("stack-variables", slug)
    if form["secret"].value() or (row and row.secret):
        form.withhold("value")
    return settings_page(request, "manage/stack/variable.html", form, stack, variable=row)


def paste(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack, form = stack_to_change(request, slug), PasteForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            saved = variables.variables_paste(
                actor=request.access.actor, stack=stack, **form.cleaned_data
            )
            secrets = sum(variable.secret for variable in saved)
            total = f"{len(saved)} variable{pluralize(len(saved))}"
            messages.success(request, f"Saved {total}, {secrets or 'none'} of them secret.")
            return redirect("stack-variables", slug)
    text = form["text"].value() or ""
    if form["secret"].value() or variables.paste_may_hold_secrets(stack, text):
        form.withhold("text")
    return settings_page(request, "manage/stack/paste.html", form, stack)


@require_POST
def delete(request: ConsoleRequest, slug: str, variable_id: int) -> HttpResponse:
    variable = get_object_or_404(stack_to_change(request, slug).variables, pk=variable_id)
    variables.variable_delete(actor=request.access.actor, variable=variable)
    messages.success(request, f"Deleted {variable}.")
    return redirect("stack-variables", slug)
