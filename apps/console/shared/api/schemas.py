from collections.abc import Collection
from typing import Any, Self

import ninja
from ninja import Schema
from pydantic import ConfigDict, ModelWrapValidatorHandler, model_validator

from apps.core.errors import Invalid


class Error(Schema):
    code: str
    detail: str


class Router(ninja.Router):
    """Every call can also answer with an `Error`. A bare `response` is that of a 200."""

    def add_api_operation(self, *args: Any, response: Any = None, **options: Any) -> None:
        replies = response if isinstance(response, dict) else {200: response}
        errors = dict.fromkeys((401, 403, 404, 409, 413, 422), Error)
        super().add_api_operation(*args, response=replies | errors, **options)


RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


def replying(media_type: str) -> dict[str, object]:
    """The `openapi_extra` of a call whose reply is not JSON."""
    return {"responses": {200: {"content": {media_type: {}}}}}


def require_known_fields(sent: object, known: Collection[str]) -> None:
    """Ignoring a field would pass for having honoured it."""
    if not isinstance(sent, dict):
        raise Invalid("Send a JSON object.")
    for name in sent:
        if name not in known:
            fields = f"It takes: {', '.join(known)}." if known else "It takes no fields."
            raise Invalid(f"This call takes no {name[:80]!r}. {fields}")


class Body(Schema):
    """What a caller sends. `storable` checks its values before a view sees them."""

    # For the OpenAPI schema. The validator refuses first, since it can name the known fields.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_unknown_fields(cls, sent: object, parse: ModelWrapValidatorHandler[Self]) -> Self:
        require_known_fields(sent, cls.model_fields)
        return parse(sent)

    def given(self) -> dict[str, Any]:
        return dict(self)
