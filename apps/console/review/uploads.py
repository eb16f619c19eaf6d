"""Reading a plan that was made elsewhere."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from apps.console.review.diff import Diff
from apps.console.shared.action_forms import KeepInMemory
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Invalid
from apps.plans.models import Upload
from apps.plans.uploads import upload_create, upload_delete, upload_get, uploads_of

_MAX_BYTES = Upload.MAX_MEGABYTES * 2**20
_BYTES_AROUND_THE_FILE = 4096
_TOO_LARGE = (
    f"The file is larger than the limit of {Upload.MAX_MEGABYTES} MB. "
    "Read it with `tfops review` instead."
)


# The CSRF check reads the body, so it has to wait for the size check and the handler.
@csrf_exempt
@require_http_methods(["GET", "HEAD", "POST"])
def index(request: ConsoleRequest) -> HttpResponse:
    if int(request.META.get("CONTENT_LENGTH") or 0) > _MAX_BYTES + _BYTES_AROUND_THE_FILE:
        return _index(request, _TOO_LARGE, status=413)
    request.upload_handlers = [KeepInMemory(request)]
    return _receive(request) if request.method == "POST" else _index(request)


@require_safe
def page(request: ConsoleRequest, upload_id: int) -> HttpResponse:
    upload = upload_get(request.user, upload_id)
    context = {"upload": upload, "diff": Diff(upload, request.GET)}
    return render(request, "review/upload.html", context)


@require_POST
def delete(request: ConsoleRequest, upload_id: int) -> HttpResponse:
    upload_delete(owner=request.user, upload_id=upload_id)
    messages.success(request, "The review is deleted.")
    return redirect("uploads")


@csrf_protect
def _receive(request: ConsoleRequest) -> HttpResponse:
    if (file := request.FILES.get("plan")) is None:
        return _index(request, "Choose a file first.", Invalid.status)
    try:
        upload = upload_create(owner=request.user, name=file.name or "", plan_json=file.read())
    except Invalid as refusal:
        return _index(request, refusal.detail, refusal.status)
    return redirect("upload", upload.pk)


def _index(request: ConsoleRequest, problem: str = "", status: int = 200) -> HttpResponse:
    context = {
        "uploads": uploads_of(request.user),
        "problem": problem,
        "max_bytes": _MAX_BYTES,
        "too_large": _TOO_LARGE,
        "kept_days": Upload.KEPT_FOR.days,
        "kept_count": Upload.KEPT_PER_PERSON,
    }
    return render(request, "review/uploads.html", context, status=status)
