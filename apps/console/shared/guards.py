"""Who may open a page. The services check again whatever is submitted."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect

from apps.accounts.models import Role
from apps.accounts.permissions import require_portal_admin
from apps.console.shared.requests import ConsoleRequest
from apps.stacks.models import Stack
from apps.stacks.permissions import Access

P = ParamSpec("P")
View = Callable[Concatenate[ConsoleRequest, P], HttpResponseBase]


def portal_admins_only(view: View[P]) -> View[P]:
    @wraps(view)
    def guarded(request: ConsoleRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
        require_portal_admin(request.access.actor)
        return view(request, *args, **kwargs)

    return guarded


def back_to_admin(request: ConsoleRequest, page: str) -> HttpResponse:
    """After a change that may have taken away the actor's own admin role."""
    return redirect(page if Access(request.access.actor).is_portal_admin else "home")


def stack_to_change(request: ConsoleRequest, slug: str) -> Stack:
    return request.access.stack(slug, Role.ADMIN)


def stack_to_show(request: ConsoleRequest, slug: str) -> Stack:
    """For a page that viewers may read and only administrators may submit."""
    if request.method == "POST":
        return stack_to_change(request, slug)
    return request.access.stack(slug)
