"""Brings someone back to a form that they sent after their sign-in had ended.

Nothing is sent again for them, and the server keeps none of it: `unsent.js` refills the form.
"""

from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import is_valid_path
from django.utils.http import url_has_allowed_host_and_scheme

_KEY = "unsent_from.1"
# The sign-in page's own address has to hold it, escaped, within the server's limit.
_LONGEST_PAGE = 1000


def needs_sign_in(request: HttpRequest) -> bool:
    match = request.resolver_match
    return match is not None and getattr(match.func, "login_required", True)


def page_behind(request: HttpRequest) -> str:
    """The page of this portal that sent the request, if the browser names one."""
    referer = request.headers.get("Referer", "")
    if not url_has_allowed_host_and_scheme(referer, {request.get_host()}):
        return ""
    parts = urlsplit(referer)
    page = f"{parts.path}?{parts.query}" if parts.query else parts.path
    if not is_valid_path(parts.path):
        return ""
    return page if len(page) <= _LONGEST_PAGE else parts.path


def back_to_form(request: HttpRequest) -> HttpResponse:
    """By way of the sign-in page, unless they have signed in again in another tab."""
    page = page_behind(request) or request.path
    request.session[_KEY] = urlsplit(page).path
    return HttpResponseRedirect(page) if request.user.is_authenticated else redirect_to_login(page)


def has_come_back(request: HttpRequest) -> bool:
    """True once, for the page that `back_to_form` chose."""
    if request.method != "GET" or request.session.get(_KEY) != request.path:
        return False
    del request.session[_KEY]
    return True


def to_page_above(request: HttpRequest) -> HttpResponse:
    """For an address that takes only POST. Its form is on the page whose address it extends."""
    page = request.path
    while page != "/":
        page = page.rstrip("/").rpartition("/")[0] + "/"
        if is_valid_path(page):
            break
    request.session[_KEY] = page
    return HttpResponseRedirect(page)
