from django.http import HttpResponse
from django.shortcuts import render

from apps.console.requests import ConsoleRequest


def inventory(request: ConsoleRequest) -> HttpResponse:
    return render(request, "console/stacks.html", {"stacks": request.access.stacks()})


def overview(request: ConsoleRequest, slug: str) -> HttpResponse:
    return render(request, "console/stack.html", {"stack": request.access.stack(slug)})
