"""What a request gets when it cannot be served: a page, or JSON where programs call."""

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import REASON_NO_CSRF_COOKIE
from django.shortcuts import render

from apps.console.shared import unsent
from apps.console.shared.limits import too_large
from apps.core.errors import Forbidden, NotFound, PortalError

_FOR_PROGRAMS = ("/api/", "/state/", "/webhooks/")
_HEADINGS = {
    403: ("lock", "You cannot do this"),
    404: ("search-x", "Nothing here"),
    413: ("circle-alert", "That is too large"),
    500: ("server-crash", "The portal ran into an error"),
}


class _WrongMethod(PortalError):
    status = 405
    code = "method_not_allowed"


class _Crashed(PortalError):
    status = 500
    code = "server_error"


def refusal_page(request: HttpRequest, error: PortalError) -> HttpResponse:
    if request.path.startswith(_FOR_PROGRAMS):
        return JsonResponse({"code": error.code, "detail": error.detail}, status=error.status)
    icon, heading = _HEADINGS.get(error.status, ("circle-alert", "That did not work"))
    # The navigation needs the database, which may be what has failed.
    in_console = error.status != 500 and hasattr(request, "access")
    layout = "base.html" if in_console and request.user.is_authenticated else "base_plain.html"
    context = {"layout": layout, "icon": icon, "heading": heading, "detail": error.detail}
    return render(request, "error.html", context, status=error.status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    match exception:
        case RequestDataTooBig():
            return refusal_page(request, too_large(settings.DATA_UPLOAD_MAX_MEMORY_SIZE))
        case TooManyFieldsSent():
            detail = _too_many("fields", settings.DATA_UPLOAD_MAX_NUMBER_FIELDS)
        case TooManyFilesSent():
            detail = _too_many("files", settings.DATA_UPLOAD_MAX_NUMBER_FILES)
        case _:
            detail = (
                "The request is malformed, or it names a host that is neither in IACPORTAL_URL "
                "nor in IACPORTAL_ALLOWED_HOSTS."
            )
    return refusal_page(request, PortalError(detail, code="bad_request"))


def _too_many(what: str, limit: int) -> str:
    return f"The request has more than {limit:,} {what}, so nothing was done. Send fewer at a time."


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal_page(request, Forbidden("Ask an administrator for the role that this needs."))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal_page(request, NotFound("There is nothing at this address."))


def wrong_method(request: HttpRequest, *, allowed: str) -> HttpResponse:
    detail = f"This address takes only {allowed}, so nothing was done. Go back and try again."
    response = refusal_page(request, _WrongMethod(detail))
    response["Allow"] = allowed
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    detail = "Try again in a moment. If it happens again, the server's log has the cause."
    return refusal_page(request, _Crashed(detail))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    # Each sign-in brings a new token, so a page that was opened before it has the wrong one.
    is_outdated = reason == REASON_NO_CSRF_COOKIE or reason.endswith("incorrect.")
    if is_outdated and unsent.needs_sign_in(request) and unsent.page_behind(request):
        return unsent.back_to_form(request)
    detail = (
        "This form has expired or came from another site, so nothing was done. "
        "Go back, reload the page and send it again."
    )
    return refusal_page(request, Forbidden(detail, code="csrf"))
