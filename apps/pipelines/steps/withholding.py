"""Telling a dependent stack which of the outputs that it reads the portal has kept from it."""

import re
from contextlib import suppress

from msgspec import structs

from apps.core.errors import Conflict
from apps.stacks.models import Stack
from apps.states.versions import withheld_outputs
from iacportal.tf.formats.events import Event
from iacportal.tf.masking.flow.code import Code
from iacportal.tf.policy.findings import Finding

_MISSING = ("Unsupported attribute", "Invalid index", "Invalid function argument")
_MISSING_NAME = re.compile(r'(?:attribute named|has no attribute) "([\w-]+)"')
# `outputs.name`, `outputs["name"]` and `lookup(….outputs, "name", …)`.
_READ_NAME = re.compile(r'\boutputs(?:\.|\[\\?"|,\s*\\?")([\w-]+)')


def explained(stack: Stack, events: list[Event]) -> list[Event]:
    """To the engine, a withheld output is one that does not exist."""
    named = {index: names for index, event in enumerate(events) if (names := _missing(event))}
    withheld = _withheld(stack) if named else set()
    for index, names in named.items():
        if (found := names & withheld) and (diagnostic := events[index].diagnostic):
            said = structs.replace(
                diagnostic, summary="Output withheld by the portal", detail=_why(min(found))
            )
            events[index] = structs.replace(events[index], diagnostic=said)
    return events


def findings(stack: Stack, code: Code) -> list[Finding]:
    """With `try` or `lookup`, the plan goes on with a fallback and the engine says nothing."""
    read = {name for file in code.files for name in _READ_NAME.findall(file.text)}
    return [
        Finding("output-withheld", "notice", "", f"{_why(name)} This plan was made without it.")
        for name in sorted(read & _withheld(stack) if read else ())
    ]


def _missing(event: Event) -> set[str]:
    said = event.diagnostic
    if said is None or said.summary not in _MISSING:
        return set()
    return set(_MISSING_NAME.findall(said.detail) or _READ_NAME.findall(said.snippet))


def _withheld(stack: Stack) -> set[str]:
    names: set[str] = set()
    for upstream in stack.upstreams.all():
        with suppress(Conflict):  # Reading it fails for that reason, and says so.
            names |= withheld_outputs(upstream)
    return names


def _why(name: str) -> str:
    return (
        f'The output "{name}" of an upstream stack is withheld, because it is sensitive, holds a '
        "secret, or is computed from one."
    )
