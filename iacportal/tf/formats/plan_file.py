"""What only the binary plan file says. It is a zip."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from iacportal.tf.errors import TfError

_DAMAGED = "The plan file is damaged, or was not written by `plan -out`. Plan again."
# The member `tfplan` is a Protocol Buffers message. These are two of its fields, and wire types.
_VERSION_FIELD, _ERRORED_FIELD, _VERSION = 1, 20, 3
_VARINT, _SIZED = 0, 2


def plan_file_state(plan_file: bytes) -> bytes:
    """The state inside it: the only record of the serial that it was made from."""
    return _member(plan_file, "tfstate")


def plan_file_contents(plan_file: bytes) -> bytes:
    """Its values, its state and its code, one after another, to be searched for a text."""
    with _opened(plan_file) as archive:
        return b"\n".join(map(archive.read, archive.namelist()))


def plan_file_errored(plan_file: bytes) -> bool:
    """Whether planning failed, for an engine whose `show -json` leaves that out."""
    message = _member(plan_file, "tfplan")
    numbers, position = {}, 0
    while position < len(message):
        tag, position = _varint(message, position)
        value, position = _varint(message, position)
        field, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            numbers[field] = value
        elif wire_type == _SIZED:
            position += value
        else:
            raise TfError(_DAMAGED)
    if position != len(message) or numbers.get(_VERSION_FIELD) != _VERSION:
        raise TfError(_DAMAGED)
    return bool(numbers.get(_ERRORED_FIELD))


def _varint(message: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for index, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise TfError(_DAMAGED)


def _member(plan_file: bytes, name: str) -> bytes:
    with _opened(plan_file) as archive:
        return archive.read(name)


@contextmanager
def _opened(plan_file: bytes) -> Iterator[zipfile.ZipFile]:
    if plan_file.lstrip().startswith(b"{") and b'"encrypted_data"' in plan_file:
        raise TfError(
            "The plan file uses OpenTofu's own plan encryption, so it cannot be checked. "
            "Remove `plan` from the `encryption` block, and plan again."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(plan_file)) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError, OSError):
        raise TfError(_DAMAGED) from None
