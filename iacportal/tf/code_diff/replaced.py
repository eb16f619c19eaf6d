"""What stood where a secret stands now was most likely its former value."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from iacportal.tf.code_diff.model import Line
from iacportal.tf.code_diff.texts import Masks

_VARIABLE = re.compile(r"(\$\{\s*)?\bvar\.([\w-]+)(?(1)\s*\}?)")
_OPENS_VALUE = re.compile(r"<<|[\[{(|>]\s*$")
_CLOSERS = " \t}]),"
# Each one costs a pass over its line, which can be a whole file.
_MOST_IN_A_LINE = 10


class _Secret(NamedTuple):
    """In an added line. `lead` and `kept` are without white space, since `fmt` moves that."""

    lead: str
    # A line that starts like this had the very same secret. Empty if that cannot be told.
    kept: str
    is_reference: bool
    # What follows the line's last secret.
    tail: str


def hide_replaced(rows: list[Line], old: Masks, new: Masks, variables: Collection[str]) -> None:
    """Adds to `old`."""
    for is_changed, group in groupby(rows, key=lambda row: row.op != " "):
        changes = list(group) if is_changed else []
        removed = [row for row in changes if row.op == "-"]
        by_lead: dict[str, list[_Secret]] = defaultdict(list)
        for row in changes[len(removed) :] if removed else ():
            for secret in _secrets_in(row, new, variables):
                if len(by_lead[secret.lead]) < _MOST_IN_A_LINE:
                    by_lead[secret.lead].append(secret)
        lengths, goes_on = sorted({len(lead) for lead in by_lead}), False
        for row in removed if by_lead else ():
            if goes_on:
                old[row.old - 1].append(_inside_quotes(row.text, 0, len(row.text)))
            else:
                bare = _bare(row.text)
                alike = (found for n in lengths if (found := by_lead.get(bare[:n])))
                goes_on = _hide_in(row, bare, alike, old)


def _hide_in(row: Line, bare: str, alike: Iterator[list[_Secret]], old: Masks) -> bool:
    """Whether the value goes on in the next line."""
    text = row.text
    for secrets in alike:
        start = _position(text, len(secrets[0].lead))
        if same := next((s for s in secrets if s.kept and f"{bare}\n".startswith(s.kept)), None):
            if not same.is_reference:
                end = _position(text, len(same.kept) - 1)
                old[row.old - 1].append(_inside_quotes(text, start, end))
            continue
        goes_on = bool(_OPENS_VALUE.search(text, start))
        end = len(text) if goes_on else _value_end(text, start, [each.tail for each in secrets])
        old[row.old - 1].append(_inside_quotes(text, start, end))
        return goes_on
    return False


def _secrets_in(row: Line, masks: Masks, variables: Collection[str]) -> Iterator[_Secret]:
    text = row.text
    references = {each.span() for each in _VARIABLE.finditer(text) if each[2] in variables}
    spans = sorted({*masks.get(row.new - 1, ()), *references})
    tail = text[max((end for _, end in spans), default=0) :]
    for number, (start, end) in enumerate(spans[:_MOST_IN_A_LINE], start=1):
        lead = _bare(text[:start]).removesuffix('"')
        is_reference = (start, end) in references
        is_whole = (is_reference or end < len(text)) and number < _MOST_IN_A_LINE
        # With the next character, or a longer value would pass for the same.
        kept = f"{_bare(text)}\n"[: len(_bare(text[:end])) + 1] if is_whole else ""
        yield _Secret(lead, kept, is_reference, tail)
        if lead.endswith("sensitive("):
            yield _Secret(lead.removesuffix("sensitive("), lead, True, tail.replace(")", "", 1))


def _value_end(text: str, start: int, tails: list[str]) -> int:
    """What the added line also ends with is no secret, nor is what closes a block of one line."""
    ends = [len(text) - len(tail) for tail in tails if text.endswith(tail)]
    closed = len(text.rstrip(_CLOSERS))
    if text[closed - 1 : closed] == '"' or text[closed : closed + 1] == " ":
        ends.append(closed)
    return min((end for end in ends if end > start), default=len(text))


def _inside_quotes(text: str, start: int, end: int) -> tuple[int, int]:
    return start + text.startswith('"', start), end - text.endswith('"', 0, end)


def _position(text: str, bare_length: int) -> int:
    ends = [0, *(each.end() for each in re.finditer(r"\S\s*", text))]
    return ends[min(bare_length, len(ends) - 1)]


def _bare(text: str) -> str:
    return "".join(text.split())
