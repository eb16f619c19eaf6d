"""The order in which an approver reads changes: risky ones first, identical ones together."""

from collections import defaultdict
from collections.abc import Iterable
from typing import get_args

from iacportal.tf.formats import jsontext
from iacportal.tf.masking.scrubber import HIDDEN
from iacportal.tf.policy.findings import Finding, Level
from iacportal.tf.review.changes import DESTRUCTIVE, Action, Change
from iacportal.tf.review.diff import Row

_ACTION_RANKS: dict[str, int] = {action: rank for rank, action in enumerate(get_args(Action))}
_LEVEL_RANKS: dict[str, int] = {level: rank for rank, level in enumerate((*get_args(Level), ""))}
_HEADLINE_EDITS = 2
_HEADLINE_VALUE = 40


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


def risky_first(changes: Iterable[Change]) -> list[Change]:
    """The changes in reading order, with `fold` and `headline` set on the identical ones."""
    groups: defaultdict[bytes | int, list[Change]] = defaultdict(list)
    for position, change in enumerate(sorted(changes, key=_risk)):
        groups[_likeness(change) or position].append(change)
    folds = (group for group in groups.values() if len(group) > 1)
    for number, members in enumerate(folds, start=1):
        headline = headline_of(members[0])
        for change in members:
            change.fold, change.headline = f"f{number}", headline
    return [change for group in groups.values() for change in group]


def _risk(change: Change) -> tuple[int, int]:
    # With its rule switched off, a deletion still comes before creates that have a notice.
    level = change.level or ("notice" if change.action in DESTRUCTIVE else "")
    return _LEVEL_RANKS[level], _ACTION_RANKS[change.action]


def _likeness(change: Change) -> bytes | None:
    """Equal for changes that can share a card. None for one that must be read by itself."""
    if change.action not in ("create", "update", "read") or change.level in ("block", "review"):
        return None
    if change.importing or change.previous_address:
        return None
    rows = [row for row in change.rows if row.op not in ("same", "skip")]
    likeness = jsontext.encode(
        (change.action, change.type, change.reason, change.level, change.rules, rows)
    )
    # Hidden values look alike whether or not they are.
    return None if HIDDEN.encode() in likeness or b'"sensitive":true' in likeness else likeness


def headline_of(change: Change) -> str:
    if change.action != "update":
        return f"{'created' if change.action == 'create' else 'read'} with the same arguments"
    edits: list[str] = []
    path: list[str] = []
    shown_whole = None
    for row in change.rows:
        if row.op in ("same", "skip") or (shown_whole is not None and row.depth > shown_whole):
            continue
        path[row.depth :] = [row.key if row.key.startswith("[") else f".{row.key}"]
        is_heading = row.op == "update" and row.kind in ("object", "list") and not row.after
        shown_whole = None if is_heading and not row.reordered else row.depth
        if shown_whole is not None:
            edits.append(f"{''.join(path).removeprefix('.')} {_edit(row)}")
    more = f" and {len(edits) - _HEADLINE_EDITS} more" if len(edits) > _HEADLINE_EDITS else ""
    return ", ".join(edits[:_HEADLINE_EDITS]) + more or "no visible difference"


def _edit(row: Row) -> str:
    before, after = _shortened(row.before), _shortened(row.after)
    if row.op == "add":
        return f"{after} added".lstrip()
    if row.op == "remove":
        return f"{before} removed".lstrip()
    if row.op == "move" or row.reordered:
        return "reordered"
    return f"{before} → {after}".lstrip() if after else "changed"


def _shortened(text: str | None) -> str:
    return f"{text[:_HEADLINE_VALUE]}…" if text and len(text) > _HEADLINE_VALUE else text or ""
