from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.shared.badge_styles import BadgeStyle
from apps.console.shared.guards import portal_admins_only
from apps.console.shared.requests import ConsoleRequest
from apps.console.system.checks import system_checks

_STYLES = {
    "pass": BadgeStyle("success", "circle-check", "Pass"),
    "unknown": BadgeStyle("neutral", "circle-dashed", "Unknown"),
    "warn": BadgeStyle("warning", "triangle-alert", "Warn"),
    "fail": BadgeStyle("danger", "circle-x", "Fail"),
}


@require_safe
@portal_admins_only
def system(request: ConsoleRequest) -> HttpResponse:
    checks = system_checks()
    context = {
        "checks": [(check, _STYLES[check.status]) for check in checks],
        "troubled": [check.id for check in checks if check.status in ("warn", "fail")],
    }
    return render(request, "system/checks.html", context)
