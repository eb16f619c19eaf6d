"""The order in which an approver reads changes: risky ones first, then odd ones."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import get_args

from iacportal.tf.policy.findings import Finding, Level
from iacportal.tf.review.changes import DESTRUCTIVE, Action, Change
from iacportal.tf.review.folding import cards_of

_ACTION_RANKS: dict[str, int] = {action: rank for rank, action in enumerate(get_args(Action))}
_LEVEL_RANKS: dict[str, int] = {level: rank for rank, level in enumerate((*get_args(Level), ""))}


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _LEVEL_RANKS[finding.level])


def attach_findings(changes: Iterable[Change], findings: Iterable[Finding]) -> None:
    by_address: defaultdict[str, list[Finding]] = defaultdict(list)
    for finding in worst_first(findings):
        by_address[finding.address].append(finding)
    for change in changes:
        if found := by_address.get(change.address):
            change.level = found[0].level
            change.rules = list(dict.fromkeys(finding.rule for finding in found))


def risky_first(changes: Sequence[Change]) -> list[Change]:
    """The changes in reading order, with one `fold` on those that share a card."""
    positions = {id(change): position for position, change in enumerate(changes)}
    cards = sorted(cards_of(changes), key=lambda card: (_risk(card), positions[id(card[0])]))
    for number, card in enumerate((card for card in cards if len(card) > 1), start=1):
        for change in card:
            change.fold = f"f{number}"
    return [change for card in cards for change in card]


def _risk(card: list[Change]) -> tuple[int, bool, float, int]:
    change = card[0]
    is_loss = change.action in DESTRUCTIVE
    # With no finding, a deletion or an odd one still comes before creates that have a notice.
    level = change.level or ("notice" if is_loss or change.odd else "")
    rarity = len(card) if change.odd else math.inf
    return _LEVEL_RANKS[level], not is_loss, rarity, _ACTION_RANKS[change.action]
