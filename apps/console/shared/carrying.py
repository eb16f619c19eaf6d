"""Carries typed text that may be secret from one page of a form to the next, unreadably.

Nothing is stored, so a paste that is abandoned leaves nothing on the server.
"""

import json
import zlib
from contextlib import suppress
from typing import Any

from apps.console.shared.requests import ConsoleRequest
from apps.core import keys


def seal(request: ConsoleRequest, content: object) -> str:
    # Compressed, or a megabyte of text could outgrow the limit on a request's size.
    packed = zlib.compress(json.dumps(content, ensure_ascii=False).encode())
    return keys.wrap(_label(request) + packed)


def unseal(request: ConsoleRequest, sealed: str) -> Any:
    """None unless `seal` made it for this person and page: the same keys encrypt the database."""
    label = _label(request)
    with suppress(keys.Undecryptable, ValueError):
        if (opened := keys.unwrap(sealed)).startswith(label):
            return json.loads(zlib.decompress(opened.removeprefix(label)))
    return None


def _label(request: ConsoleRequest) -> bytes:
    return f"carried.1\0{request.user.pk}\0{request.path}\0".encode()
