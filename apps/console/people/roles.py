"""Giving and revoking roles: anywhere, for portal administrators, and on one stack."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from apps.accounts.models import GlobalGrant, Grant, Role
from apps.accounts.services import global_grant_create, global_grant_revoke
from apps.console.people.grants import GrantForm, PortalGrantForm, grants_matching, grants_on
from apps.console.shared.forms import form_page, posted, settings_page
from apps.console.shared.guards import (
    back_to_admin,
    portal_admins_only,
    stack_to_change,
    stack_to_show,
)
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import csv_response, wants_csv
from apps.stacks.models import ScopedGrant
from apps.stacks.permissions import Access, people_with
from apps.stacks.services.grants import scoped_grant_create, scoped_grant_revoke


@portal_admins_only
def index(request: ConsoleRequest) -> HttpResponseBase:
    if wants_csv(request):
        rows = (
            (each.user, each.team, each.role, getattr(each, "scope", "") or "the whole portal")
            for each in grants_matching(Q())
        )
        return csv_response("roles", ["user", "team", "role", "where"], rows)
    form = PortalGrantForm(posted(request), initial={"holder": request.GET.get("holder")})
    if form.is_valid():
        actor, data = request.access.actor, form.cleaned_data
        grant: Grant
        if scope := data["scope"]:
            grant = scoped_grant_create(
                actor=actor, role=data["role"], scope=scope, **data["holder"]
            )
        else:
            grant = global_grant_create(actor=actor, role=data["role"], **data["holder"])
        messages.success(request, f"Granted {grant} on {scope or 'the whole portal'}.")
        return redirect("admin-roles")
    return form_page(request, "people/roles.html", form, grants=grants_matching(Q()))


@require_POST
@portal_admins_only
def revoke_global(request: ConsoleRequest, grant_id: int) -> HttpResponse:
    grant = get_object_or_404(GlobalGrant, pk=grant_id)
    global_grant_revoke(actor=request.access.actor, grant=grant)
    messages.success(request, f"Revoked {grant} on the whole portal.")
    return back_to_admin(request, "admin-roles")


@require_POST
@portal_admins_only
def revoke_scoped(request: ConsoleRequest, grant_id: int) -> HttpResponse:
    grant = get_object_or_404(ScopedGrant, pk=grant_id)
    scoped_grant_revoke(actor=request.access.actor, grant=grant)
    messages.success(request, f"Revoked {grant} on {grant.scope}.")
    return redirect("admin-roles")


def on_stack(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack, form = stack_to_show(request, slug), GrantForm(posted(request))
    if form.is_valid():
        role, holder = form.cleaned_data["role"], form.cleaned_data["holder"]
        grant = scoped_grant_create(actor=request.access.actor, role=role, scope=stack, **holder)
        messages.success(request, f"Granted {grant}.")
        return redirect("stack-roles", slug)
    return settings_page(
        request,
        "people/stack_roles.html",
        form,
        stack,
        grants=grants_on(stack),
        approvers=people_with(Role.APPROVER, stack).count(),
    )


@require_POST
def revoke_on_stack(request: ConsoleRequest, slug: str, grant_id: int) -> HttpResponse:
    stack = stack_to_change(request, slug)
    grant = get_object_or_404(stack.grants, pk=grant_id)
    scoped_grant_revoke(actor=request.access.actor, grant=grant)
    messages.success(request, f"Revoked {grant}.")
    still_sees_it = Access(request.access.actor).can(Role.VIEWER, stack)
    return redirect("stack-roles", slug) if still_sees_it else redirect("stacks")
