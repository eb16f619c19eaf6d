"""Open pull requests with their previews, and allowing a fork's commit."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.githosts import selectors
from apps.githosts.previews import commit_allow

_PER_PAGE = 20


@require_safe
def index(request: ConsoleRequest) -> HttpResponse:
    access = request.access
    pager = paged(selectors.requests_visible(access).filter(is_open=True), request.GET, _PER_PAGE)
    connections = list(selectors.connections_visible(access).select_related("repository"))
    summaries = [selectors.summary_of(access, each) for each in pager.page]
    context = {
        "pager": pager,
        "summaries": summaries,
        "may_allow": any(each.allowable for each in summaries),
        "troubled": [each for each in connections if each.error],
        "is_followed": any(each.follows_requests for each in connections),
        "may_connect": access.is_portal_admin,
    }
    return render(request, "githosts/pull_requests/index.html", context)


@require_POST
def allow(request: ConsoleRequest, pull_request_id: int) -> HttpResponse:
    found = selectors.request_get(request.access, pull_request_id)
    commit = request.POST.get("head_commit", "")
    commit_allow(actor=request.access.actor, request=found, commit=commit)
    messages.success(request, f"Commit {commit[:7]} of {found} is allowed to run.")
    return redirect("pull-requests")
