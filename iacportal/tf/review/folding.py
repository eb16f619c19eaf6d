"""Changes that do the same share a card, under a line that sums them up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from iacportal.phrases import first_few
from iacportal.tf.formats import jsontext
from iacportal.tf.masking.scrubber import HIDDEN
from iacportal.tf.review.changes import Change
from iacportal.tf.review.diff import Row
from iacportal.tf.review.edits import edits_of
from iacportal.tf.review.odd_ones import mark_odd_ones
from iacportal.tf.review.own_names import put_placeholders

_FOLDED = ("create", "update", "read")
_COMPARED = (*_FOLDED, "replace")
_HEADLINE_EDITS = 2
_HEADLINE_VALUE = 40


def cards_of(changes: Iterable[Change]) -> Iterator[list[Change]]:
    """Each change is on one card. Sets `odd`, and on shared cards `headline` and `fold_note`."""
    kinds: defaultdict[tuple[str, str], list[Change]] = defaultdict(list)
    for change in changes:
        if change.action in _COMPARED:
            kinds[change.type, change.action].append(change)
        else:
            yield [change]
    for peers in kinds.values():
        yield from _cards_of_peers(peers)


def _cards_of_peers(peers: Sequence[Change]) -> Iterator[list[Change]]:
    edits = [edits_of(change.rows) for change in peers]
    with_own_names = put_placeholders(peers, edits)
    mark_odd_ones(peers, edits)
    alike: defaultdict[object, list[int]] = defaultdict(list)
    for peer, change in enumerate(peers):
        alike[_likeness(change, edits[peer]) or peer, peer in with_own_names].append(peer)
    for first, *rest in alike.values():
        card = [peers[each] for each in (first, *rest)]
        if rest:
            headline = _headline(card[0].action, edits[first], first in with_own_names)
            note = _note(edits[first], first in with_own_names)
            for change in card:
                change.headline, change.fold_note = headline, note
        yield card


def _likeness(change: Change, edits: list[Row]) -> bytes | None:
    """Equal for peers that can share a card. None for one that must be read by itself."""
    if change.action not in _FOLDED or change.level in ("block", "review"):
        return None
    if change.importing or change.previous_address:
        return None
    likeness = jsontext.encode((change.reason, change.level, change.rules, change.odd, edits))
    # Hidden values look alike whether or not they are.
    return None if HIDDEN.encode() in likeness or b'"sensitive":true' in likeness else likeness


def _note(edits: list[Row], has_own_names: bool) -> str:
    """All in which the members may differ from the one that is shown, context aside."""
    notes = ["Each has its own name, key or index in these values."] if has_own_names else []
    if unknown := {row.op for row in edits if row.unknown}:
        old = ", as may those that they replace" if "update" in unknown else ""
        notes.append(f"Values known only after the apply may differ{old}.")
    return " ".join(notes)


def headline_of(change: Change) -> str:
    """From one member alone, so with its own names in place of the placeholders."""
    return _headline(change.action, edits_of(change.rows), has_own_names=False)


def _headline(action: str, rows: list[Row], has_own_names: bool) -> str:
    if action != "update":
        but = ", but for their own names" if has_own_names else ""
        return f"{'created' if action == 'create' else 'read'} with the same arguments{but}"
    known: list[str] = []
    unknown: list[str] = []
    path: list[str] = []
    shown_whole = None
    for row in rows:
        if row.op == "same" or (shown_whole is not None and row.depth > shown_whole):
            continue
        path[row.depth :] = [row.key if row.key.startswith("[") else f".{row.key}"]
        is_heading = row.op == "update" and row.kind in ("object", "list") and not row.after
        shown_whole = None if is_heading and not row.reordered else row.depth
        if shown_whole is not None:
            edit = f"{''.join(path).removeprefix('.')} {_edit(row)}"
            (unknown if row.unknown else known).append(edit)
    return first_few(known + unknown, _HEADLINE_EDITS) or "no visible difference"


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
