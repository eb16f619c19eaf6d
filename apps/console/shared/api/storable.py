"""Refuses, for every call alike, the values that JSON and URLs can hold and a database cannot."""

import math
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest
from pydantic import BaseModel, SecretStr

from apps.core.errors import Invalid, NotFound

_SURROGATE = re.compile("[\ud800-\udfff]")
_INTEGER_LIMIT = 2**63


def refusing_unstorable(view: Callable[..., object]) -> Callable[..., object]:
    @wraps(view)
    def checked(request: HttpRequest, /, **arguments: Any) -> object:
        in_path = request.resolver_match.kwargs if request.resolver_match else {}
        if any(_flaw(arguments.get(name)) for name in in_path):
            raise NotFound("There is nothing at this address.")
        _require_storable(arguments)
        return view(request, **arguments)

    return checked


def _require_storable(arguments: dict[str, Any]) -> None:
    """Names the field and never the value, which may be a secret."""
    pending = list(arguments.items())
    while pending:
        field, value = pending.pop()
        if isinstance(value, BaseModel):
            pending.extend(() if getattr(value, "takes_any_text", False) else value)
        elif isinstance(value, dict):
            pending.extend((field, each) for each in (*value, *value.values()))
        elif isinstance(value, list | tuple | set | frozenset):
            pending.extend((field, each) for each in value)
        elif isinstance(value, SecretStr):
            pending.append((field, value.get_secret_value()))
        elif flaw := _flaw(value):
            raise Invalid(flaw, field=field)


def _flaw(value: object) -> str:
    match value:
        case str() if "\0" in value:
            return "Text cannot hold a NUL character."
        case str() if _SURROGATE.search(value):
            return "Text cannot hold half of a surrogate pair."
        case int() if abs(value) >= _INTEGER_LIMIT:
            return "This number is too large."
        case float() if not math.isfinite(value):
            return "This must be a finite number."
    return ""
