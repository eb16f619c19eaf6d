"""The stacks whose outputs a stack may read."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from apps.console.shared.forms import Form, posted, settings_page
from apps.console.shared.guards import stack_to_change, stack_to_show
from apps.console.shared.requests import ConsoleRequest
from apps.stacks.models import Stack
from apps.stacks.services.dependencies import dependency_add, dependency_remove


class UpstreamForm(Form):
    def __init__(self, *args: Any, candidates: QuerySet[Stack], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["upstream"] = forms.ModelChoiceField(
            candidates, to_field_name="slug", empty_label="Choose a stack"
        )


def index(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack, visible = stack_to_show(request, slug), request.access.stacks()
    candidates = visible.filter(archived_at=None).exclude(pk=stack.pk).exclude(downstreams=stack)
    form = UpstreamForm(posted(request), candidates=candidates)
    if form.is_valid():
        with form.showing_refusals():
            upstream = form.cleaned_data["upstream"]
            dependency_add(actor=request.access.actor, stack=stack, upstream=upstream)
            messages.success(request, f"{stack} can now read the outputs of {upstream}.")
            return redirect("stack-dependencies", slug)
    return settings_page(
        request,
        "dependencies/settings.html",
        form,
        stack,
        upstreams=[(each, _block_label(each)) for each in visible.filter(downstreams=stack)],
        hidden=stack.upstreams.exclude(pk__in=visible).order_by("pk").values_list("pk", flat=True),
        downstreams=visible.filter(upstreams=stack),
        state_url=settings.STATE_URL,
    )


@require_POST
def remove(request: ConsoleRequest, slug: str, upstream_slug: str) -> HttpResponse:
    stack = stack_to_change(request, slug)
    upstream = get_object_or_404(stack.upstreams, slug=upstream_slug)
    dependency_remove(actor=request.access.actor, stack=stack, upstream=upstream)
    messages.success(request, f"{stack} can no longer read the outputs of {upstream}.")
    return redirect("stack-dependencies", slug)


@require_POST
def remove_hidden(request: ConsoleRequest, slug: str, upstream_id: int) -> HttpResponse:
    stack = stack_to_change(request, slug)
    upstream = get_object_or_404(stack.upstreams, pk=upstream_id)
    dependency_remove(actor=request.access.actor, stack=stack, upstream=upstream)
    messages.success(request, f"{stack} can no longer read the outputs of that stack.")
    return redirect("stack-dependencies", slug)


def _block_label(upstream: Stack) -> str:
    name = upstream.slug.replace("-", "_")
    return f"stack_{name}" if name[0].isdigit() else name
