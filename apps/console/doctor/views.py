"""A stack's health, and asking the doctor for a new report."""

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from apps.console.shared.requests import ConsoleRequest
from apps.doctor.selectors import latest_examination
from apps.runs.checks import check_request
from apps.runs.models import Run


@require_safe
def health(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    context = {
        "stack": stack,
        "examination": latest_examination(stack),
        "last_run": stack.runs.filter(kind=Run.Kind.DOCTOR).first(),
    }
    return render(request, "doctor/health.html", context)


@require_POST
def examine(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    run = check_request(
        actor=request.access.actor, stack=stack, kind=Run.Kind.DOCTOR, reason="Health check"
    )
    return redirect("run", run.pk)
