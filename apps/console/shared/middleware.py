from collections.abc import Callable
from typing import cast

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.functional import SimpleLazyObject
from django_htmx.http import HttpResponseClientRedirect

from apps.console.shared import unsent
from apps.console.shared.errors import refusal_page, wrong_method
from apps.console.shared.limits import body_refusal
from apps.console.shared.requests import ConsoleRequest, Shell
from apps.core.errors import PortalError
from apps.signon.proof import actor_in
from apps.stacks.permissions import Access


class ConsoleMiddleware:
    """Gives a request its `access` and `shell`, bounds the body, and shows a refusal as a page."""

    def __init__(self, get_response: Callable[[ConsoleRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: ConsoleRequest) -> HttpResponse:
        access = SimpleLazyObject(lambda: Access(actor_in(request.session, request.user)))
        request.access = cast(Access, access)
        request.shell = Shell(request.access)
        # Django calls every `process_view` after this, so the CSRF check has not read the body.
        refusal = body_refusal(request)
        response = refusal_page(request, refusal) if refusal else self.get_response(request)
        if response.status_code == 302 and not request.user.is_authenticated:
            response = _signed_out(request, response)
        elif response.status_code == 405 and request.shell.has_unsent_form:
            response = unsent.to_page_above(request)
        elif response.status_code == 405 and request.user.is_authenticated:
            response = wrong_method(request, allowed=response["Allow"])
        # After signing out, the Back button must not bring a plan back.
        add_never_cache_headers(response)
        return response

    def process_view(self, request: ConsoleRequest, *_: object) -> None:
        if unsent.needs_sign_in(request) and not request.htmx:
            request.shell.has_unsent_form = unsent.has_come_back(request)

    def process_exception(self, request: ConsoleRequest, error: Exception) -> HttpResponse | None:
        return refusal_page(request, error) if isinstance(error, PortalError) else None


def _signed_out(request: ConsoleRequest, to_sign_in: HttpResponse) -> HttpResponse:
    # htmx would follow a redirect, and put the sign-in page inside the open one.
    if request.method != "POST" or not unsent.needs_sign_in(request):
        return HttpResponse(status=401) if request.htmx else to_sign_in
    if request.path == reverse("sign-out"):
        return redirect("sign-in")
    messages.warning(request, "Your sign-in has ended, so nothing was done. Sign in to go back.")
    back = unsent.back_to_form(request)
    return HttpResponseClientRedirect(back["Location"], status=401) if request.htmx else back
