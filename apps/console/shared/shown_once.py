"""Keeps the reload of a page that shows a new secret from making another."""

from collections.abc import Callable
from functools import wraps
from http import HTTPStatus

from django.contrib import messages
from django.http.response import HttpResponseBase
from django.shortcuts import redirect

from apps.console.shared.guards import P, View
from apps.console.shared.requests import ConsoleRequest
from apps.core import keys

_KEY = "answered_forms.1"
_REMEMBERED = 100
_NOT_AGAIN = (
    "You had already sent this form, so nothing new was made. Its secret was shown once. "
    "If you have no copy, replace it."
)


def shown_once(back_to: str) -> Callable[[View[P]], View[P]]:
    """For a view that answers a POST with 200 only to show a secret. A repeat goes `back_to`.

    The secret is in that answer, since a redirect would have to store it. A reload sends the very
    same body, while each newly drawn form has a CSRF token with a mask of its own.
    """

    def decorate(view: View[P]) -> View[P]:
        @wraps(view)
        def once(request: ConsoleRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
            if request.method != "POST":
                return view(request, *args, **kwargs)
            sent = keys.fingerprint([request.get_full_path(), request.POST.urlencode()])[:32]
            answered = request.session.get(_KEY, [])
            if sent in answered:
                messages.warning(request, _NOT_AGAIN)
                return redirect(back_to, *kwargs.values())
            response = view(request, *args, **kwargs)
            if response.status_code == HTTPStatus.OK:
                request.session[_KEY] = [*answered, sent][-_REMEMBERED:]
            return response

        return once

    return decorate
