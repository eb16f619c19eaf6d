from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Count, Q
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from apps.console.shared.editing import EditForm, editing
from apps.console.shared.forms import ListField, form_page, line, lines, posted
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.signon.models import ApprovalRule
from apps.signon.rules import rule_of, rule_save, terms_of
from apps.stacks.models import Environment
from apps.stacks.services.environments import environment_save


class EnvironmentForm(EditForm):
    slug = forms.CharField(label="Name", widget=line(), help_text="Lowercase, like dev or prod.")
    required_approvals = forms.IntegerField(
        min_value=1,
        help_text="From different people, never counting the requester. "
        "Lowering it does not help a plan that is already waiting.",
    )
    plan_lifetime_hours = forms.IntegerField(
        label="Plan lifetime",
        min_value=1,
        help_text="In hours. An older plan is stale and must be made again.",
    )
    is_production = forms.BooleanField(
        label="Production",
        required=False,
        help_text="Stands out wherever someone approves or applies.",
    )
    sign_in_minutes = forms.IntegerField(
        label="Approving needs a recent sign-in",
        required=False,
        help_text="Within this many minutes, from 1 to 720. Leave it empty for any sign-in.",
    )
    needs_second_factor = forms.BooleanField(
        label="Approving needs a second factor",
        required=False,
        help_text="With this or a recent sign-in, nobody can approve by API token here.",
    )
    apply_when_approved = forms.BooleanField(
        label="Apply when approved",
        required=False,
        help_text="The last approval applies a plan, through the whole gate. Destroys, "
        "emergencies, state operations and plans that are already approved still wait for an "
        "operator.",
    )
    worker_pool = forms.CharField(
        required=False,
        empty_value=None,
        widget=line(),
        help_text=(
            "Only workers with this label run its jobs. Those without one are “default”. "
            "Changing it makes waiting plans stale."
        ),
    )
    allowed_hosts = ListField(
        widget=lines(5, "*.amazonaws.com\ndb.example.com:5432\n10.20.0.0/16"),
        help_text="One on each line: a name, a *. wildcard, an address or a range, with or without "
        "a port. An empty list allows every host.",
    )
    hosts_report_only = forms.BooleanField(
        label="Only report",
        required=False,
        help_text="Runs list the hosts that they reach, and the list refuses none. Start with "
        "this and an empty list.",
    )
    allowed_providers = ListField(
        widget=lines(3, "hashicorp/aws\nregistry.example.com/acme/*"),
        help_text="One on each line, with * as a wildcard. An empty list allows every provider.",
    )
    allowed_modules = ListField(
        label="Allowed module sources",
        widget=lines(3, "terraform-aws-modules/*\ngithub.com/acme/*"),
        help_text="One on each line, with * as a wildcard. An empty list allows every source, and "
        "local modules are always allowed.",
    )
    refuse_external_in_previews = forms.BooleanField(
        label="Refuse the “external” provider in previews",
        required=False,
        help_text="It runs any program that a branch names. Some other providers can too, so list "
        "the allowed ones as well.",
    )


@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponse:
    in_use = Count("stacks", filter=Q(stacks__archived_at=None))
    environments = Environment.objects.annotate(stack_count=in_use).order_by("slug")
    environments = environments.select_related("approval_rule")
    return render(request, "environments/index.html", {"environments": environments})


@portal_admins_only
@editing(Environment, "environment_id")
def edit(request: ConsoleRequest, environment_id: int | None = None) -> HttpResponse:
    row = None if environment_id is None else get_object_or_404(Environment, pk=environment_id)
    terms = terms_of(rule_of(row) if row else ApprovalRule())
    form = EnvironmentForm(posted(request), initial=model_to_dict(row or Environment()) | terms)
    if form.is_valid():
        actor, rule = request.access.actor, {name: form.cleaned_data.pop(name) for name in terms}
        with form.showing_refusals(), transaction.atomic():
            saved = environment_save(actor=actor, environment=row, **form.cleaned_data)
            rule_save(actor=actor, environment=saved, **rule)
            messages.success(request, f"Saved the environment {saved}.")
            return redirect("admin-environments")
    return form_page(request, "environments/edit.html", form, environment=row)
