"""Where ninja falls short with many routers: shared addresses, and types of the same name."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.http.response import HttpResponseBase
from django.urls import URLPattern, URLResolver
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.openapi.schema import REF_TEMPLATE, OpenAPISchema
from ninja.operation import Operation

View = Callable[..., HttpResponseBase]

Json = dict[str, Any]


class Description(OpenAPISchema):
    """Writes each enum out where it is used: by bare name, all the `Kind`s would become one."""

    def __init__(self, api: NinjaAPI, path_prefix: str) -> None:
        # By reference. Those of the part that is being described are the latest.
        self._enums: dict[str, Json] = {}
        super().__init__(api, path_prefix)

    def add_schema_definitions(self, definitions: Json) -> None:
        models = {name: each for name, each in definitions.items() if "enum" not in each}
        for name in definitions.keys() - models.keys():
            self._enums[REF_TEMPLATE.format(model=name)] = definitions[name]
        super().add_schema_definitions(self._written_out(models))

    def operation_parameters(self, operation: Operation) -> list[Json]:
        return list(self._written_out(super().operation_parameters(operation)))

    def request_body(self, operation: Operation) -> Json:
        return dict(self._written_out(super().request_body(operation)))

    def responses(self, operation: Operation) -> dict[int, Json]:
        return dict(self._written_out(super().responses(operation)))

    def _written_out(self, part: Any) -> Any:
        if isinstance(part, list):
            return [self._written_out(each) for each in part]
        if not isinstance(part, dict):
            return part
        if enum := self._enums.get(part.get("$ref", "")):
            return enum | {key: value for key, value in part.items() if key != "$ref"}
        return {key: self._written_out(value) for key, value in part.items()}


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
