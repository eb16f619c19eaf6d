"""The cards of one page of a diff. The page stays small however long the changes are."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from apps.console.review.dependents import Picture, picture_of
from apps.plans.models import Change, Finding, Reviewed
from iacportal.tf.review.diff import Row

_BYTES_OF_ROWS_PER_PAGE = 120_000
_BYTES_OF_MARKUP_PER_ROW = 220
_MOST_ROWS = 150
_MOST_FINDINGS = 5
_MOST_DEPENDENTS = 6


class Fold(NamedTuple):
    """The like changes that pass the filters. Most folds have just one."""

    card: int
    first: int
    size: int
    differing: int


@dataclass(frozen=True)
class Card:
    change: Change
    fold: Fold
    findings: list[Finding]
    # The start of its diff, which goes on to a page of its own if need be.
    first_rows: list[Row]

    @property
    def rows(self) -> list[Row]:
        return [row for row in self.first_rows if not row.computed]

    @property
    def computed_rows(self) -> list[Row]:
        return [row for row in self.first_rows if row.computed]

    @property
    def is_cut(self) -> bool:
        return len(self.first_rows) < len(self.change.diff.rows)

    @property
    def first_findings(self) -> list[Finding]:
        return self.findings[:_MOST_FINDINGS]

    @property
    def more_findings(self) -> int:
        return len(self.findings[_MOST_FINDINGS:])

    @property
    def picture(self) -> Picture | None:
        return picture_of(self.change.diff, most=_MOST_DEPENDENTS)


def cards_of(owner: Reviewed, section: str, folds: list[Fold]) -> list[Card]:
    firsts = owner.changes.filter(section=section, position__in=[fold.first for fold in folds])
    changes = {change.position: change for change in firsts.defer("search_text")}
    findings = defaultdict(list)
    for finding in owner.findings.filter(address__in=[each.address for each in changes.values()]):
        findings[finding.address].append(finding)
    rows = _rows_that_fit({position: each.diff.rows for position, each in changes.items()})
    return [
        Card(changes[fold.first], fold, findings[changes[fold.first].address], rows[fold.first])
        for fold in folds
    ]


def _rows_that_fit(rows_by_card: dict[int, list[Row]]) -> dict[int, list[Row]]:
    """Cards share the room evenly, and the long ones get what the short ones leave."""
    wanted = {card: rows[:_MOST_ROWS] for card, rows in rows_by_card.items()}
    room = _BYTES_OF_ROWS_PER_PAGE
    fitting: dict[int, list[Row]] = {}
    for card, rows in sorted(wanted.items(), key=lambda item: sum(map(_size, item[1]))):
        share = room // (len(wanted) - len(fitting))
        fitting[card] = rows[: sum(used <= share for used in accumulate(map(_size, rows)))]
        room -= sum(map(_size, fitting[card]))
    return fitting


def _size(row: Row) -> int:
    return _BYTES_OF_MARKUP_PER_ROW + len(row.key) + len(row.before or "") + len(row.after or "")
