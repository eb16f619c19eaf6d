"""A stack's credentials for private module hosts."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from apps.console.repositories.credential_forms import ModuleCredentialForm
from apps.console.shared.forms import posted, settings_page
from apps.console.shared.guards import stack_to_change, stack_to_show
from apps.console.shared.requests import ConsoleRequest
from apps.credentials.services import module_credential_delete, module_credential_set


def index(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack, form = stack_to_show(request, slug), ModuleCredentialForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            host = module_credential_set(
                actor=request.access.actor, stack=stack, **form.cleaned_data
            )
            messages.success(request, f"Saved the credential for {host}.")
            return redirect("stack-credentials", slug)
    return settings_page(request, "repositories/module_credentials.html", form, stack)


@require_POST
def delete(request: ConsoleRequest, slug: str, credential_id: int) -> HttpResponse:
    stack = stack_to_change(request, slug)
    credential = get_object_or_404(stack.module_credentials, pk=credential_id)
    module_credential_delete(actor=request.access.actor, credential=credential)
    messages.success(request, f"Deleted the credential for {credential}.")
    return redirect("stack-credentials", slug)
