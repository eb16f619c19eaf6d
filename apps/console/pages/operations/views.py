from django.http import HttpResponse
from django.shortcuts import redirect

from apps.console.requests import ConsoleRequest


def restore(request: ConsoleRequest, slug: str, version_id: int) -> HttpResponse:
    return redirect("stack", request.access.stack(slug).slug)
