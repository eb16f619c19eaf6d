"""A review for a terminal. The only escapes in it are our own colours."""

import textwrap
from collections.abc import Iterator

from click import style

from iacportal.tf.review import wording
from iacportal.tf.review.plan_review import Change, Finding, Review
from iacportal.tf.review.wording import visible

_WIDTH = 100
_COLOURS = {
    **dict.fromkeys(["+", "create", "import"], "green"),
    **dict.fromkeys(["-", "delete", "replace", "block"], "red"),
    **dict.fromkeys(["~", "↕", "update", "forget", "review", "odd one"], "yellow"),
    **dict.fromkeys(["move", "read", "notice"], "cyan"),
}


def review_text(review: Review) -> str:
    lines = list(_overview(review))
    details: list[str] = []
    if review.findings:
        details += ["", style("Findings", bold=True, underline=True)]
    for finding, addresses in wording.alike_findings(review.findings):
        details += _finding(finding, addresses)
    for title, cards in wording.sections(review):
        details += ["", style(title, bold=True, underline=True)]
        for card in cards:
            details += _card(card)
    # Once more at the end, which is all that stays on the screen after a long plan.
    return "\n".join([*lines, *details, "", *lines] if details else lines)


def _overview(review: Review) -> Iterator[str]:
    yield style(wording.summary_line(review), bold=True)
    yield from map(_signed, wording.loss_lines(review))
    yield style(wording.verdict_line(review), fg=None if review.ok else "red", bold=True)


def _finding(finding: Finding, addresses: list[str]) -> Iterator[str]:
    yield f"\n{_label(finding.level)} {style(visible(finding.rule), bold=True)}"
    yield from (f"  {visible(address)}" for address in addresses)
    for line in textwrap.wrap(finding.message, _WIDTH - 4, break_on_hyphens=False):
        yield f"    {visible(line)}"
    yield from (f"      {visible(line)}" for line in finding.snippet.splitlines())


def _card(card: list[Change]) -> Iterator[str]:
    first = card[0]
    found = f"  [{first.level}: {visible(', '.join(first.rules))}]" if first.level else ""
    odd = f"  [{_label('odd one')}]" if first.odd else ""
    title = style(visible(wording.card_title(card)), bold=True)
    yield f"\n{_label(first.action)} {title}{found}{odd}"
    yield from map(_signed, wording.card_lines(card))


def _label(word: str) -> str:
    return style(word, fg=_COLOURS[word], bold=True)


def _signed(line: str) -> str:
    colour = _COLOURS.get(line[0])
    return f"  {style(visible(line), fg=colour) if colour else visible(line)}"
