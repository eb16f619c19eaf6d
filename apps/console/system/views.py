from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from apps.accounts.models import GlobalGrant, Team, User
from apps.console.shared.badge_styles import BadgeStyle
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.console.system.checks import system_checks
from apps.stacks.models import Environment, Repository, ScopedGrant, Stack

_STYLES = {
    "pass": BadgeStyle("success", "circle-check", "Pass"),
    "unknown": BadgeStyle("neutral", "circle-dashed", "Unknown"),
    "warn": BadgeStyle("warning", "triangle-alert", "Warn"),
    "fail": BadgeStyle("danger", "circle-x", "Fail"),
}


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


@require_safe
@portal_admins_only
def system(request: ConsoleRequest) -> HttpResponse:
    checks = system_checks()
    context = {
        "checks": [(check, _STYLES[check.status]) for check in checks],
        "troubled": [check.id for check in checks if check.status in ("warn", "fail")],
    }
    return render(request, "system/checks.html", context)


@login_not_required
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """The broker is left out: without it, pages and running applies still work."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return JsonResponse({"status": "no database"}, status=503)
    return JsonResponse({"status": "ok"})
