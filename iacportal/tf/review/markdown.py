"""A review as Markdown that fits a pull request comment, worst first.

Text from the plan appears only inside code, where no host reads markup, links or mentions.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice

from iacportal.phrases import first_few
from iacportal.tf.review import wording
from iacportal.tf.review.plan_review import Change, Finding, Review

MAX_CHARACTERS = 60_000

_FINDINGS_SHARE = 20_000
_ROOM_FOR_NOTES = 500
_MAX_LINES = 40
_MAX_LINE_LENGTH = 200
_MAX_ADDRESSES = 10
_MAX_MESSAGE = 2_000
_BACKTICKS = re.compile("`+")


def review_markdown(review: Review) -> str:
    parts = [f"## {wording.summary_line(review)}", f"**{wording.verdict_line(review)}**"]
    if losses := wording.loss_lines(review):
        parts.append(code_block(losses, "diff"))
    room = MAX_CHARACTERS - _length(parts)
    parts += review_sections(review, room=room, findings_room=_FINDINGS_SHARE)
    return "\n\n".join(parts) + "\n"


def review_sections(review: Review, *, room: int, findings_room: int) -> list[str]:
    """Paragraphs of findings and changes, which together take at most `room` characters."""
    parts: list[str] = []
    if findings := wording.alike_findings(review.findings):
        entries = (_finding(finding, addresses) for finding, addresses in findings)
        parts += _section("Findings", entries, len(findings), findings_room)
    sections = list(wording.sections(review))
    for position, (title, cards) in enumerate(sections):
        left = room - _ROOM_FOR_NOTES - _length(parts)
        if position < len(sections) - 1:
            left = left * 2 // 3
        parts += _section(title, map(_card, cards), len(cards), left)
    return parts


def _length(parts: Iterable[str]) -> int:
    return sum(len(part) + 2 for part in parts)


def _section(title: str, entries: Iterable[str], count: int, room: int) -> Iterator[str]:
    yield f"### {title}"
    for shown, entry in enumerate(entries):
        room -= len(entry) + 2
        if room < 0:
            yield f"_{count - shown:,} more do not fit here. See the full review._"
            return
        yield entry


def _finding(finding: Finding, addresses: list[str]) -> str:
    heading = f"**{finding.level}** {code_span(finding.rule)}"
    if addresses:
        heading += f" on {first_few(list(map(code_span, addresses)), _MAX_ADDRESSES)}"
    message = textwrap.wrap(_cut(finding.message, _MAX_MESSAGE), 96, break_on_hyphens=False)
    snippet = [code_block(finding.snippet.splitlines(), "hcl")] if finding.snippet else []
    return "\n\n".join([heading, code_block(message, "text"), *snippet])


def _card(card: list[Change]) -> str:
    first = card[0]
    heading = f"**{first.action}** {code_span(wording.card_title(card))}"
    if marks := ", ".join(filter(None, [first.level, first.odd and "odd one"])):
        heading += f" ({marks})"
    lines = wording.card_lines(card, max_members=_MAX_ADDRESSES)
    return f"{heading}\n\n{code_block(lines, 'diff')}"


def code_span(text: str) -> str:
    line = _line(text)
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def code_block(lines: Iterable[str], language: str) -> str:
    rest = iter(lines)
    shown = [_line(line) for line in islice(rest, _MAX_LINES)]
    if more := sum(1 for _ in rest):
        shown.append(f"# {more:,} more lines")
    text = "\n".join(shown)
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in _BACKTICKS.findall(text))])


def _line(text: str) -> str:
    return _cut(wording.visible(text[: _MAX_LINE_LENGTH + 1]), _MAX_LINE_LENGTH)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
