"""Withholding what the engine says where it may hold a computed secret that no plan shows."""

import re
from collections.abc import Iterable, Iterator

from msgspec import structs

from iacportal.tf.formats.events import Diagnostic, Event
from iacportal.tf.formats.plan import without_keys
from iacportal.tf.masking.flow.origins import Secrecy
from iacportal.tf.masking.flow.tracer import Tracer

_OUTPUT_WITHHELD = "(output withheld, since the provisioner is given a secret variable)"
_DETAIL_WITHHELD = (
    "The details are withheld: they may quote what is computed from a secret variable."
)

# These speak of the code alone.
_QUOTES_NO_VALUE = re.compile(
    r"Unsupported (attribute|argument|block type)|Reference to undeclared .*|Invalid reference"
    r"|Missing required argument|Call to unknown function|(Not enough|Too many) function arguments"
    r"|Incorrect attribute value type|Invalid (for_each|count) argument"
    r"|Output refers to sensitive values"
)
# Their detail is an `error_message` from the code.
_OF_A_CONDITION = re.compile(
    r"Invalid value for variable|(Resource|Module output value) p\w+condition failed"
    r"|Check block assertion failed"
)
# Providers put values into their summaries. The engine's own are a few plain words.
_PLAIN_SUMMARY = re.compile(r"(Invalid|Error in|Inconsistent|Incorrect)( [A-Za-z]+){1,3}")
_EXIT_STATUS = re.compile(r"': (exit status \d+)\. Output:")


def screened(events: Iterable[Event], tracer: Tracer) -> Iterator[Event]:
    silenced: set[str] = set()
    for event in events:
        if event.diagnostic:
            yield structs.replace(event, diagnostic=_screened(event.diagnostic, tracer))
        elif event.type != "provision_progress" or not _has_secret_command(event.address, tracer):
            yield event
        elif event.address not in silenced:
            silenced.add(event.address)
            yield structs.replace(event, text=_OUTPUT_WITHHELD)


def _has_secret_command(address: str, tracer: Tracer) -> bool:
    return without_keys(address) in tracer.program.with_secret_commands


def _screened(diagnostic: Diagnostic, tracer: Tracer) -> Diagnostic:
    summary, address, program = diagnostic.summary, diagnostic.address, tracer.program
    withheld = structs.replace(diagnostic, detail=_DETAIL_WITHHELD)
    if summary.endswith("provisioner error"):
        if not _has_secret_command(address, tracer):
            return diagnostic
        status = _EXIT_STATUS.search(diagnostic.detail)
        ending = f"Error running command: {status[1]}. " if status else ""
        return structs.replace(diagnostic, detail=ending + _DETAIL_WITHHELD)
    if _OF_A_CONDITION.fullmatch(summary):
        return withheld if program.quotes.in_messages else diagnostic
    origin = program.origin_at(without_keys(address))
    is_unplanned = origin.peak >= Secrecy.COMPUTED and address not in tracer.seen
    is_in_expression = diagnostic.line in program.quotes.lines.get(diagnostic.file, ())
    if _QUOTES_NO_VALUE.fullmatch(summary) or not (is_unplanned or is_in_expression):
        return diagnostic
    if _PLAIN_SUMMARY.fullmatch(summary):
        return withheld
    return structs.replace(withheld, summary="A message about a value that comes from a secret")
