"""A stack's Drift tab."""

from django.contrib import messages
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from apps.console.drift.schedules import timetable_of
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.drift import selectors
from apps.drift.services import drift_check_request, ignore_rule_end

_RECENT_CHECKS = 10
_INCIDENTS_PER_PAGE = 20


@require_safe
def tab(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    summary, checks = selectors.summary_of(stack), selectors.checks_of(stack)
    incidents = selectors.incidents_visible(request.access).filter(stack=stack)
    open_first = incidents.order_by(F("closed_at").desc(nulls_first=True), "first_seen_at", "pk")
    context = {
        "stack": stack,
        "summary": summary,
        "last_check": checks.filter(pk=summary.run_id).first() if summary.run_id else None,
        "checks": list(checks[:_RECENT_CHECKS]),
        "pager": paged(open_first, request.GET, _INCIDENTS_PER_PAGE),
        "rules": selectors.rules_in_force(stack),
        "timetable": timetable_of(stack),
    }
    return render(request, "drift/stack.html", context)


@require_POST
def check(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug)
    run = drift_check_request(actor=request.access.actor, stack=stack, reason="Drift check")
    return redirect("run", run.pk)


@require_POST
def end_rule(request: ConsoleRequest, ignore_rule_id: int) -> HttpResponse:
    rule = selectors.ignore_rule_get(request.access, ignore_rule_id)
    ignore_rule_end(actor=request.access.actor, rule=rule)
    messages.success(request, "The rule has ended. The next check reports that attribute again.")
    return redirect("stack-drift", rule.stack.slug)
