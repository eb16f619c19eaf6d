"""A stack's boundary probes, among its settings."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from apps.console.shared.editing import EditForm, editing
from apps.console.shared.forms import Form, line, posted, settings_page
from apps.console.shared.guards import stack_to_change
from apps.console.shared.requests import ConsoleRequest
from apps.stacks.models import Stack
from apps.verification import probes
from apps.verification.models import Probe
from apps.verification.results import probes_with_results
from apps.verification.services import probe_check_request


class ProbeForm(EditForm):
    name = forms.CharField(widget=line("Shop is healthy"))
    kind = forms.ChoiceField(choices=Probe.Kind.choices)
    target = forms.CharField(
        widget=line(), help_text="${output.NAME} stands for an output that is not sensitive."
    )
    expect_status = forms.IntegerField(
        label="Expected status", required=False, help_text="Redirects are not followed."
    )
    expect_text = forms.CharField(
        label="Expected text",
        required=False,
        widget=line(),
        help_text="Optional. It must be in the first MiB of the body, which is never stored.",
    )
    verify_tls = forms.BooleanField(label="The certificate must be valid", required=False)
    expect_address = forms.CharField(
        label="Expected address",
        required=False,
        widget=line("10.0.4.7"),
        help_text="Optional. An IP address, or an output that holds one.",
    )
    retries = forms.IntegerField(help_text="0 to 60")
    pause_seconds = forms.IntegerField(label="Pause", help_text="1 to 60 seconds")
    deadline_seconds = forms.IntegerField(label="Deadline", help_text="1 to 600 seconds")

    def values(self) -> dict[str, Any]:
        """Without the fields that the page hides for this kind."""
        hidden = probes.fields_foreign_to(self.cleaned_data["kind"])
        return {n: v for n, v in self.cleaned_data.items() if n not in hidden and v is not None}


@require_safe
def index(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    listed = probes_with_results(stack)
    template, limit = "verification/probes.html", Probe.MAX_PER_STACK
    return settings_page(request, template, Form(), stack, probes=listed, limit=limit)


@editing(Stack, "slug", column="slug")
def edit(request: ConsoleRequest, slug: str, probe_id: int | None = None) -> HttpResponse:
    stack = stack_to_change(request, slug)
    probe = None if probe_id is None else probes.probe_get(stack, probe_id)
    form = ProbeForm(posted(request), initial=probes.settings_of(probe or Probe()))
    if form.is_valid():
        with form.showing_refusals():
            saved = probes.probe_save(
                actor=request.access.actor, stack=stack, values=form.values(), probe_id=probe_id
            )
            messages.success(request, f"Saved {saved}. It runs after each apply, and on demand.")
            return redirect("stack-probes", slug)
    return settings_page(request, "verification/probe.html", form, stack, probe=probe)


@require_POST
def delete(request: ConsoleRequest, slug: str, probe_id: int) -> HttpResponse:
    stack = request.access.stack(slug)
    probe = probes.probe_delete(actor=request.access.actor, stack=stack, probe_id=probe_id)
    messages.success(request, f"Deleted {probe}.")
    return redirect("stack-probes", slug)


@require_POST
def check(request: ConsoleRequest, slug: str) -> HttpResponse:
    run = probe_check_request(actor=request.access.actor, stack=request.access.stack(slug))
    return redirect("run", run.pk)
