"""Makes the text of a report safe to show."""

from collections.abc import Iterator
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from iacportal.tf.doctor.case import Case
from iacportal.tf.doctor.secretive import secrets_in, without_secrets
from iacportal.tf.formats.state import State
from iacportal.tf.language.backends import InitialisedBackend
from iacportal.tf.language.configfile import read_var_file
from iacportal.tf.language.varfiles import auto_var_files
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.masking.secrets import config_secrets
from iacportal.tf.masking.spellings import printable

MAX_TEXT_LENGTH = 1000

# The fields with free text. Scrubbing an id or a status would break the format.
_TEXT_FIELDS = {"summary", "text", "file", "source", "constraint", "description", "backend_address"}

S = TypeVar("S", bound=Struct)


def known_secrets(case: Case) -> list[str]:
    """What the engine might quote in a diagnostic, and the caller might not know to be secret."""
    return [_encodable(each) for each in _secrets(case)]


def _secrets(case: Case) -> Iterator[str]:
    facts, module = case.facts, case.tree.root_module
    yield from config_secrets(module)
    if isinstance(facts.state, State):
        yield from facts.state.marked_texts()
    for backend in module.backends:
        yield from InitialisedBackend(backend.type, backend.settings).secrets()
    for variable in module.variables.values():
        yield from secrets_in(variable.name, variable.default)
    for block in case.tree.own("provider", "locals", "module", "resource"):
        for name, setting in block.settings.items():
            yield from secrets_in(name, setting.value) if name != "source" else ()
    sensitive = {name for name, each in module.variables.items() if each.sensitive}
    for file in (*auto_var_files(facts.folder.names(".")), *facts.var_files):
        for each in read_var_file(file, facts.folder.read(file) or b""):
            yield from secrets_in(each.name, each.value, is_sensitive=each.name in sensitive)


def redacted(item: S, scrubber: Scrubber) -> S:
    changes: dict[str, object] = {}
    for name in item.__struct_fields__:
        value = getattr(item, name)
        if isinstance(value, str):
            changes[name] = _safe(value, scrubber) if name in _TEXT_FIELDS else _plain(value)
        elif isinstance(value, list):
            changes[name] = [
                redacted(each, scrubber) if isinstance(each, Struct) else _plain(each)
                for each in value
            ]
    return replace(item, **changes)


def _safe(text: str, scrubber: Scrubber) -> str:
    # It is cut last, since half of a secret would no longer be recognised.
    line = " ".join(without_secrets(scrubber.text(_plain(text))).split())
    return line if len(line) <= MAX_TEXT_LENGTH else f"{line[:MAX_TEXT_LENGTH]}…"


def _plain(text: str) -> str:
    return printable(_encodable(text))


def _encodable(text: str) -> str:
    """A file's name or a JSON escape need not be valid Unicode, but a stored report has to be."""
    return text.encode(errors="replace").decode()
