"""The size of a request's body, judged from its headers before anything reads it."""

from django.conf import settings
from django.http import HttpRequest
from django.urls import Resolver404, resolve

from apps.core.errors import PortalError, TooLarge
from apps.githosts.webhooks import MAX_BODY_BYTES as MAX_WEBHOOK_BYTES

# Their views first ask who is calling, and then apply a larger limit in their own words.
_TAKE_FILES = {
    "uploads/",
    "api/v1/uploads",
    "stacks/<slug:slug>/state/adopt-file/",
    "api/v1/stacks/<slug>/operations/adopt-file",
    "api/v1/stacks/<slug>/uploaded-code",
    "state/<slug:slug>",
}
_WEBHOOK = "webhooks/git/<int:connection_id>/"


class LengthRequired(PortalError):
    status = 411
    code = "length_required"


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"The request is larger than the limit of {limit / 2**20:g} MB, so nothing was done. "
        "Send less at a time."
    )


def body_refusal(request: HttpRequest) -> PortalError | None:
    """Django would spool a large file to disk for any form, and take a chunked body for none."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    if not declared.isdecimal():
        if "Transfer-Encoding" in request.headers and _has_body(request):
            return LengthRequired(
                "The body came in chunks with no Content-Length, so nothing was done. Send it "
                "with its length, or have the proxy buffer requests."
            )
        return None
    size, limit = int(declared), settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if size <= limit or (route := _route(request)) in _TAKE_FILES:
        return None
    limit = MAX_WEBHOOK_BYTES if route == _WEBHOOK else limit
    return too_large(limit) if size > limit else None


def _has_body(request: HttpRequest) -> bool:
    """Some clients chunk every POST, even an empty one."""
    try:
        return bool(request.META["wsgi.input"].read(1))
    except OSError:
        return True


def _route(request: HttpRequest) -> str:
    try:
        return resolve(request.path_info).route
    except Resolver404:
        return ""
