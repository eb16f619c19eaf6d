"""Where ninja falls short with many routers: shared addresses, and types of the same name."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.http.response import HttpResponseBase
from django.urls import URLPattern, URLResolver
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI

from apps.console.shared.api.description import Description

View = Callable[..., HttpResponseBase]


class PortalApi(NinjaAPI):
    def get_openapi_schema(
        self, *, path_prefix: str | None = None, path_params: dict[str, Any] | None = None
    ) -> Description:
        root = self.get_root_path(path_params or {}) if path_prefix is None else path_prefix
        return Description(self, root)

    @property
    def urls(self) -> tuple[list[URLResolver | URLPattern], str, str]:
        """Django stops at the first pattern that matches, and ninja makes one for each router."""
        patterns, app_name, namespace = super().urls
        views: dict[str, list[View]] = defaultdict(list)
        for pattern in patterns:
            if isinstance(pattern, URLPattern):
                at_address = views[str(pattern.pattern)]
                at_address.append(pattern.callback)
                pattern.callback = _by_method(at_address)
        return patterns, app_name, namespace


def _by_method(views: list[View]) -> View:
    @csrf_exempt
    def view(request: HttpRequest, /, **arguments: Any) -> HttpResponseBase:
        methods: set[str] = set()
        for each in views:
            if (reply := each(request, **arguments)).status_code != 405:
                return reply
            methods.update(reply["Allow"].split(", "))
        allowed = ", ".join(sorted(methods))
        error = {"code": "method_not_allowed", "detail": f"This address takes only {allowed}."}
        return JsonResponse(error, status=405, headers={"Allow": allowed})

    return view
