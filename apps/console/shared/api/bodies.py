"""Bodies that change only what they name, and calls that take no body at all."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from django.http import HttpRequest
from pydantic import ConfigDict, StringConstraints

from apps.console.shared.api.schemas import RAW_BODY, Body, require_known_fields
from apps.core.errors import Invalid

Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]


def _without_defaults(schema: dict[str, Any]) -> None:
    for field in schema["properties"].values():
        field.pop("default", None)


class Patch(Body):
    """A field that is left out keeps its value, so no default is ever used."""

    model_config = ConfigDict(json_schema_extra=_without_defaults)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if name in self.model_fields_set}

    def over(self, stored: object) -> dict[str, Any]:
        """Every field, for a service that takes them all."""
        return {name: getattr(stored, name) for name in type(self).model_fields} | self.given()


def refusing_unread_body(view: Callable[..., object]) -> Callable[..., object]:
    """A call without a body would otherwise ignore every field that it is sent."""
    takes_a_file = vars(view)["_ninja_operation"].openapi_extra == RAW_BODY
    if takes_a_file or "body" in inspect.signature(view).parameters:
        return view

    @wraps(view)
    def checked(request: HttpRequest, /, **arguments: Any) -> object:
        try:
            sent = json.loads(request.body.strip() or b"null")
        except (ValueError, RecursionError):
            raise Invalid("This call takes no body.") from None
        if sent is not None:
            require_known_fields(sent, known=())
        return view(request, **arguments)

    return checked
