"""The files that people name, and the private ones that hold plans."""

import os
import tempfile
from pathlib import Path

import click

from iacportal.tf.formats.documents import MAX_BYTES
from iacportal.tfops.outcome import Failure


def read_input(source: str, hint: str) -> bytes:
    try:
        with click.open_file(source, "rb") as file:
            # One byte past the limit is enough to refuse a file, however large.
            data: bytes = file.read(MAX_BYTES + 1)
    except OSError as error:
        name = click.format_filename(source)
        raise Failure(f"Cannot read {name}: {error.strerror}.", hint) from None
    if len(data) > MAX_BYTES:
        message = f"The file is larger than the limit of {MAX_BYTES >> 20} MB."
        raise Failure(message, "Split the stack into smaller ones.")
    return data


def write_private(path: Path, data: bytes) -> None:
    """The file is whole or absent, and never readable by anyone else."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".tfops-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
