"""A review put into lines of text, for a terminal or a comment."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import to_builtins

from iacportal.phrases import first_few
from iacportal.tf.review.changes import DESTRUCTIVE
from iacportal.tf.review.plan_review import Change, Finding, Review, Row

_MAX_NAMED_LOSSES = 10
_MAX_NAMED_COMPUTED = 8
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """One line, with controls spelled out: dropping them could make two values look alike."""
    return _CONTROL.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def summary_line(review: Review) -> str:
    counts = [f"{n:,} to {action}" for action, n in to_builtins(review.summary).items() if n]
    uncounted = "only unfamiliar actions" if review.changes else "no resource changes"
    if any(finding.rule == "check-failed" for finding in review.findings):
        uncounted += ", but a check does not hold"
    return f"Plan: {', '.join(counts) or uncounted}"


def verdict_line(review: Review) -> str:
    counts = Counter[str](finding.level for finding in review.findings)
    parts = [
        f"{count:,} {words}"
        for level, words in (("block", "blocking"), ("review", "to review"), ("notice", "to note"))
        if (count := counts[level])
    ]
    found = f"Findings: {', '.join(parts)}." if parts else "No findings."
    return found if review.ok else f"Blocked. {found}"


def loss_lines(review: Review) -> list[str]:
    """What is replaced or deleted, which no number of findings may push out of sight."""
    losses = [change for change in review.changes if change.action in DESTRUCTIVE]
    lines = [f"- {change.action} {change.address}" for change in losses[:_MAX_NAMED_LOSSES]]
    if more := len(losses) - len(lines):
        lines.append(f"- and {more:,} more")
    return lines


def alike_findings(findings: Iterable[Finding]) -> list[tuple[Finding, list[str]]]:
    """Findings that say the same are said once, with all their addresses."""
    groups: defaultdict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.level, finding.rule, finding.message, finding.snippet].append(finding)
    return [(group[0], [f.address for f in group if f.address]) for group in groups.values()]


def sections(review: Review) -> Iterator[tuple[str, list[list[Change]]]]:
    """Each part's title and cards. A card is one change, or the members of a fold."""
    for title, changes in (
        ("Changes", review.changes),
        ("Changed outside the code", review.drift),
        ("Outputs", review.outputs),
    ):
        if changes:
            cards = groupby(changes, key=lambda change: change.fold or id(change))
            yield title, [list(members) for _, members in cards]


def card_title(card: Sequence[Change]) -> str:
    first = card[0]
    if len(card) > 1:
        return f"{len(card):,} of {first.type}: {first.headline}"
    return f"{first.address} (deposed {first.deposed})" if first.deposed else first.address


def card_lines(card: Sequence[Change], *, max_members: int | None = None) -> Iterator[str]:
    """Lines that start with a sign or a space. They are not yet `visible`."""
    first = card[0]
    yield from (f"# {note}" for note in _notes(first))
    # The context of one member of a fold is not that of the others.
    rows = [row for row in first.rows if row.sign] if len(card) > 1 else first.rows
    yield from (_row_line(row) for row in rows if not row.computed)
    if computed := [row.key for row in rows if row.computed and not row.depth]:
        yield f"  # known after apply: {first_few(computed, _MAX_NAMED_COMPUTED)}"
    if first.dependents:
        yield "# Depends on it:"
    for each in first.dependents:
        yield f"# {'  ' * each.depth}{each.address} ({each.action or 'unchanged'})"
    if first.more_dependents:
        yield f"#   and at least {first.more_dependents:,} more"
    if len(card) > 1:
        yield from (f"# {change.address}" for change in card[:max_members])
        if max_members is not None and len(card) > max_members:
            yield f"# and {len(card) - max_members:,} more"


def _notes(change: Change) -> Iterator[str]:
    if change.odd:
        yield change.odd
    if change.fold_note:
        yield f"They all change like the first, {change.address}."
        yield change.fold_note
    if change.reason:
        yield change.reason
    if change.action == "replace":
        order = "before the old one goes" if change.create_first else "after the old one is gone"
        yield f"The new object is created {order}."
    if change.previous_address:
        yield f"Moved from {change.previous_address}"
    if change.importing:
        yield f"Imported from {change.import_id}" if change.import_id else "Imported"


def _row_line(row: Row) -> str:
    value = " → ".join(side for side in (row.before, row.after) if side is not None)
    text = f"{row.key} = {value}" if row.key and value else row.key or value
    notes = ", ".join(
        filter(None, ["forces replacement" * row.forces_replace, row.syntax.upper(), row.note])
    )
    if notes:
        text = f"{text}  # {notes}" if text else f"# {notes}"
    return f"{row.sign or ' '} {'  ' * row.depth}{text}"
