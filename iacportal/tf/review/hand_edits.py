"""Changes made by hand, remembered from one plan to the next.

The engine reports drift only until an apply writes what it has refreshed: a refresh-only apply,
a targeted one, or one that fails. From then on, undoing the edit looks like a change of the code.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import takewhile

from msgspec import Struct, structs

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.formats.plan import Plan, ResourceChange, ValueChange, without_keys
from iacportal.tf.masking.masks import fingerprint, same
from iacportal.tf.review.changes import member
from iacportal.tf.review.drift import Consequence, configured_arguments, consequences, real_drift

HAND_EDITS_FORMAT = 1

Keys = tuple[str, ...]


class HandEdit(Struct, frozen=True):
    """It is neither masked nor scrubbed, so it is stored encrypted and never shown."""

    address: str
    # They lead to the value, and end at a list, whose positions can shift. Empty for a deletion.
    keys: Keys = ()
    # Of the value that was found. Empty matches any.
    digest: str = ""


def with_edits(plan: Plan, edits: Sequence[HandEdit]) -> Plan:
    """The plan, with drift reported for each edit that is still there and that it would undo."""
    if not edits:
        return plan
    by_address, arguments = _by_address(plan, edits), configured_arguments(plan)
    drift = {(each.address, each.deposed): each for each in plan.resource_drift or ()}
    for planned in plan.resource_changes or ():
        if planned.deposed or not (own := by_address.get(planned.address)):
            continue
        reported = drift.get((planned.address, None))
        found = reported.change if reported else None
        if planned.change.before is None:
            change = None if found else _still_deleted(planned.change, own)
        else:
            configured = arguments.get(without_keys(planned.address), {})
            own = [e for e in own if e.keys and not is_computed(e.keys[0], planned, configured)]
            change = _still_edited(planned.change, found, own)
        if change:
            entry = structs.replace(planned, change=change, action_reason=None)
            drift[planned.address, None] = entry
    return plan.replaced(resource_drift=list(drift.values()))


def edits_after(plan: Plan, edits: Sequence[HandEdit], *, is_whole: bool) -> list[HandEdit]:
    """What to remember after a plan from `with_edits`. A whole one covers all of the code."""
    unjudged: list[HandEdit] = []
    if not is_whole:
        planned = {each.address for each in plan.resource_changes or ()}
        existing = {each.address for each in plan.prior_resources()}
        unjudged = [
            structs.replace(edit, address=address)
            for address, own in _by_address(plan, edits).items()
            for edit in own
            if address not in planned and (edit.keys or address not in existing)
        ]
    seen = (e for each in consequences(plan, real_drift(plan)) for e in _edits(each, is_whole))
    return list({(edit.address, edit.keys): edit for edit in (*unjudged, *seen)}.values())


def is_computed(name: str, planned: ResourceChange, configured: dict[str, Json]) -> bool:
    """Whether the provider will choose an attribute's next value, as the code gives it none."""
    return name not in configured and member(planned.change.after_unknown, name) is True


def _by_address(plan: Plan, edits: Sequence[HandEdit]) -> dict[str, list[HandEdit]]:
    entries = (*(plan.resource_changes or ()), *(plan.resource_drift or ()))
    moves = {each.previous_address: each.address for each in entries if each.is_moved}
    found = defaultdict(list)
    for edit in edits:
        found[moves.get(edit.address, edit.address)].append(edit)
    return found


def _edits(found: Consequence, is_whole: bool) -> Iterator[HandEdit]:
    resource, planned = found.drift.resource, found.planned
    if resource.deposed or (is_whole and planned is None):
        return
    if not found.drift.paths:
        yield HandEdit(resource.address)
    for path in found.undone if planned else found.by_hand:
        keys = tuple(map(str, takewhile(lambda step: isinstance(step, str), path)))
        was, now = (_at(side, keys) for side in (resource.change.before, resource.change.after))
        # Of a map that came or went, each key is an edit, so that the code can adopt one.
        whole = was or now
        for each in [(*keys, key) for key in whole] if isinstance(whole, dict) else [keys]:
            yield HandEdit(resource.address, each, _digest(_at(resource.change.after, each)))


def _still_deleted(planned: ValueChange, edits: list[HandEdit]) -> ValueChange | None:
    if planned.actions != ("create",) or all(edit.keys for edit in edits):
        return None
    return ValueChange(("delete",), planned.after, before_sensitive=planned.after_sensitive)


def _still_edited(
    planned: ValueChange, found: ValueChange | None, edits: list[HandEdit]
) -> ValueChange | None:
    """From what the code wants to what is there, on top of what the refresh has `found`."""
    now, masks = planned.before, planned.before_sensitive
    stored = found.before if found else now
    undone = [
        edit.keys
        for edit in edits
        if edit.digest in ("", _digest(_at(stored, edit.keys)), _digest(_at(now, edit.keys)))
        and not same(_at(now, edit.keys), _at(planned.after, edit.keys))
    ]
    if not undone:
        return None
    before, before_masks = stored, found.before_sensitive if found else masks
    for keys in undone:
        before = _put(before, keys, _at(planned.after, keys))
        # A mark on a map covers all that is in it.
        marks = (_at(planned.after_sensitive, keys[:n]) for n in range(len(keys) + 1))
        mask = any(mark is True for mark in marks) or _at(planned.after_sensitive, keys)
        if mask and _at(before_masks, keys) is not True:
            before_masks = _put(before_masks, keys, mask)
    return ValueChange(
        ("update",), before, now, before_sensitive=before_masks, after_sensitive=masks
    )


def _at(value: Json, keys: Keys) -> Json:
    return reduce(member, keys, value)


def _put(whole: Json, keys: Keys, value: Json) -> Json:
    """A copy of a value or a mask, with one part replaced."""
    if not keys:
        return value
    if whole is True:
        return whole
    copy = dict(whole) if isinstance(whole, dict) else {}
    copy[keys[0]] = _put(copy.get(keys[0]), keys[1:], value)
    if copy[keys[0]] is None:
        del copy[keys[0]]
    return copy


def _digest(value: Json) -> str:
    return hashlib.sha256(fingerprint(value)).hexdigest()
