"""Creating a stack, its general settings, archiving and deleting."""

from django.contrib import messages
from django.forms.models import model_to_dict
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.console.shared.editing import editing
from apps.console.shared.forms import form_page, posted, settings_page
from apps.console.shared.guards import stack_to_change, stack_to_show
from apps.console.shared.requests import ConsoleRequest
from apps.console.stacks.forms import NewStackForm, StackForm
from apps.core.errors import Forbidden, Invalid
from apps.retention.deleting import deletion_refusal, stack_delete
from apps.stacks.effective import sets_of
from apps.stacks.models import Stack
from apps.stacks.services.promotion import first_stack_shown
from apps.stacks.services.stacks import (
    repositories_usable,
    stack_create,
    stack_set_archived,
    stack_update,
)


def new(request: ConsoleRequest) -> HttpResponse:
    has_environment = request.access.environments(Role.ADMIN).exists()
    if not (has_environment or request.access.is_portal_admin):
        raise Forbidden("Adding a stack needs the admin role on an environment.")
    defaults = model_to_dict(Stack(path="")) | {"repository": request.GET.get("repository")}
    form = NewStackForm(posted(request), initial=defaults, access=request.access)
    if form.is_valid():
        with form.showing_refusals():
            stack = stack_create(actor=request.access.actor, **form.cleaned_data)
            messages.success(request, f"Added {stack}. Set any variables it needs, then plan.")
            return redirect("stack", stack.slug)
    return form_page(
        request,
        "stacks/settings/new.html",
        form,
        has_environment=has_environment,
        has_repository=repositories_usable(request.access).exists(),
    )


@editing(Stack, "slug", column="slug")
def general(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = stack_to_show(request, slug)
    saved = model_to_dict(stack) | {
        "tags": [tag.name for tag in stack.tags.all()],
        "promoted_from": first_stack_shown(request.access, stack),
    }
    form = StackForm(posted(request), initial=saved, access=request.access)
    if form.is_valid():
        with form.showing_refusals():
            had = set(sets_of(stack))
            stack_update(actor=request.access.actor, stack=stack, **form.cleaned_data)
            messages.success(request, "Saved the settings.")
            for each in sorted(had ^ set(sets_of(stack)), key=str):
                gets = "no longer gets" if each in had else "now gets"
                messages.warning(request, f"{stack} {gets} the variable set {each.name}.")
            return redirect("stack-settings", slug)
    return settings_page(request, "stacks/settings/general.html", form, stack)


@require_POST
def archive(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = stack_to_change(request, slug)
    stack_set_archived(actor=request.access.actor, stack=stack, archived=True)
    messages.success(request, f"Archived {stack}. Its state and history are kept.")
    if stack.promoted_to.filter(archived_at=None).exists():
        messages.warning(
            request,
            f"Other stacks are promoted from {stack}. Until they are promoted from another, each "
            "new change to the code that they share with it needs review.",
        )
    return redirect("stack-settings", slug)


@require_POST
def restore(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = stack_to_change(request, slug)
    stack_set_archived(actor=request.access.actor, stack=stack, archived=False)
    messages.success(request, f"Restored {stack}.")
    return redirect("stack-settings", slug)


def delete(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = stack_to_change(request, slug)
    refusal, typed = deletion_refusal(request.access, stack), request.POST.get("name", "").strip()
    status = 200
    if request.method == "POST":
        if typed == stack.slug and not refusal:
            stack_delete(actor=request.access.actor, stack=stack)
            messages.success(request, f"Deleted {stack}.")
            return redirect("stacks")
        status = (refusal or Invalid).status
    context = {
        "stack": stack,
        "can_change": True,
        "refusal": refusal,
        "typed": typed,
        "is_mistyped": status == Invalid.status,
        "runs": stack.runs.count(),
        "variables": stack.variables.count(),
        "roles": stack.grants.count(),
    }
    return render(request, "stacks/settings/delete.html", context, status=status)
