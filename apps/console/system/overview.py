from django.http import HttpResponse
from django.shortcuts import render

from apps.accounts.models import GlobalGrant, Team, User
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.stacks.models import Environment, Repository, ScopedGrant, Stack


@portal_admins_only
def overview(request: ConsoleRequest) -> HttpResponse:
    counts = {
        "environments": Environment.objects.count(),
        "repositories": Repository.objects.count(),
        "stacks": Stack.objects.filter(archived_at=None).count(),
        "users": User.objects.filter(is_active=True).count(),
        "teams": Team.objects.count(),
        "roles": GlobalGrant.objects.count() + ScopedGrant.objects.count(),
    }
    return render(request, "system/overview.html", {"counts": counts})
