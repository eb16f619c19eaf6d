"""The issuer's public documents, and the administration of its keys."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import NotFound
from apps.credentials import issuer
from apps.credentials.models import IssuerKey


@login_not_required
@require_safe
def document(request: HttpRequest, name: str) -> HttpResponse:
    try:
        return JsonResponse(issuer.public_documents()[name])
    except NotFound as error:
        return JsonResponse({"code": error.code, "detail": error.detail}, status=error.status)


@require_safe
@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponse:
    context = {"keys": IssuerKey.objects.defer("private_pem"), "issuer_url": issuer.issuer_url()}
    return render(request, "identity/issuer.html", context)


@require_POST
def add(request: ConsoleRequest) -> HttpResponse:
    key = issuer.issuer_key_add(actor=request.access.actor)
    messages.success(request, f"Added the key {key}. If you publish a copy of the keys, renew it.")
    return redirect("admin-issuer")


@require_POST
def activate(request: ConsoleRequest, issuer_key_id: str) -> HttpResponse:
    key = issuer.issuer_key_activate(actor=request.access.actor, key_id=issuer_key_id)
    messages.success(request, f"The key {key} signs from now on.")
    return redirect("admin-issuer")


@require_POST
def remove(request: ConsoleRequest, issuer_key_id: str) -> HttpResponse:
    issuer.issuer_key_remove(actor=request.access.actor, key_id=issuer_key_id)
    messages.success(request, "Removed the key. If you publish a copy of the keys, renew it.")
    return redirect("admin-issuer")
