"""The OpenAPI schema, with each enum written out where it is used.

ninja files types by their bare names, so `Run.Kind` and `Variable.Kind` would become one.
"""

from typing import Any

from ninja import NinjaAPI
from ninja.openapi.schema import REF_TEMPLATE, OpenAPISchema
from ninja.operation import Operation

Json = dict[str, Any]


class Description(OpenAPISchema):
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
