"""The masked comparison of two raw states. A provider's `private` data is never read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from msgspec import Struct, structs

from iacportal.tf.formats.jsontext import Json, leaf_texts
from iacportal.tf.formats.plan import Output, ValueChange, instance_address, without_keys
from iacportal.tf.formats.state import State, StoredInstance, StoredResource
from iacportal.tf.masking.flow.masks import is_secret, mask_by_origin, merged
from iacportal.tf.masking.flow.origins import PLAIN, Origin
from iacportal.tf.masking.flow.plain import literals_beside_secrets
from iacportal.tf.masking.masks import Sensitive, marked_sides, marked_values, same
from iacportal.tf.masking.secrets import Scrubber, learn_state
from iacportal.tf.masking.state_masks import (
    attributes_of,
    certain_secrets,
    likely_secrets,
    mask_of,
    named_mask,
)
from iacportal.tf.review.diff import Row, diff_attributes, diff_value

MAX_ROWS = 300
MAX_ROW_CHARACTERS = 2000

Action = Literal["added", "changed", "removed"]


class Difference(Struct):
    """One resource instance or output, fit to show."""

    address: str
    action: Action
    notes: list[str]
    rows: list[Row]
    rows_left_out: int


def difference(address: str, action: Action, notes: list[str], rows: list[Row]) -> Difference:
    """Takes text that is scrubbed already: a secret that was cut short could not be found."""
    shown = [_shortened(row) for row in rows[:MAX_ROWS]]
    return Difference(address, action, notes, shown, len(rows) - len(shown))


@dataclass(frozen=True)
class _Object:
    resource: StoredResource
    stored: StoredInstance

    @property
    def provider(self) -> str:
        return self.stored.provider or self.resource.provider

    @property
    def content(self) -> Json:
        stored = self.stored
        return [stored.attributes or stored.attributes_flat, stored.status, self.provider]


@dataclass(frozen=True)
class _ObjectPair:
    address: str
    resource: StoredResource
    before: _Object | None
    after: _Object | None
    origin: Origin

    def sides(self) -> list[Json]:
        is_managed = self.resource.mode == "managed"
        return [attributes_of(s.stored) for s in (self.before, self.after) if s and is_managed]

    def values(self, scrubber: Scrubber) -> ValueChange:
        return _masked(_with_mask(self.before), _with_mask(self.after), self.origin, scrubber)

    def secrets(self) -> Iterator[str]:
        """What one side holds where only the other side has a mark."""
        if self.before and self.after:
            for one, other in ((self.before, self.after), (self.after, self.before)):
                if other.stored.sensitive_attributes:
                    marked, mask = _with_mask(other)
                    unmarked = marked_values(attributes_of(one.stored), mask, twin=marked)
                    yield from leaf_texts(list(unmarked))

    def described(self, scrubber: Scrubber) -> Difference:
        before, after = marked_sides(self.values(scrubber), self.resource.type)
        notes = list(self._notes())
        if self.resource.mode == "data":
            # What a data source read is in no plan's diff, and has often lost its marks.
            before, after = _all_hidden(before), _all_hidden(after)
            notes.append("A data source's values are not shown.")
        rows = diff_attributes(before, after, scrubber)
        action = _action(self.before, self.after)
        return difference(scrubber.text(self.address), action, [*map(scrubber.text, notes)], rows)

    def _notes(self) -> Iterator[str]:
        was, now = (bool(side and side.stored.status) for side in (self.before, self.after))
        if self.after and was != now:
            yield "It is now tainted." if now else "It is no longer tainted."
        if self.before and self.after and self.before.provider != self.after.provider:
            yield f"Its provider was {self.before.provider}, and is now {self.after.provider}."


@dataclass(frozen=True)
class _OutputPair:
    name: str
    before: Output | None
    after: Output | None
    origin: Origin

    def sides(self) -> list[Json]:
        return [side.value for side in (self.before, self.after) if side]

    def secrets(self) -> Iterator[str]:
        sides = [side for side in (self.before, self.after) if side]
        if any(side.sensitive for side in sides):
            yield from leaf_texts([side.value for side in sides])

    def described(self, scrubber: Scrubber) -> Difference:
        before, after = (side.value if side else None for side in (self.before, self.after))
        before_mask, after_mask = (
            side and (side.sensitive or named_mask({self.name: side.value})[self.name])
            for side in (self.before, self.after)
        )
        values = _masked((before, before_mask), (after, after_mask), self.origin, scrubber)
        before, after = marked_sides(values)
        rows = diff_value(self.name, before, after, scrubber)
        address = f"output.{self.name}"
        return difference(address, _action(self.before, self.after), [], rows)


class StateDiff:
    """What differs, resources first. Rows are made only for the page that is asked for.

    The scrubber should know the stack's secrets. It learns those of both states here.
    `places` are where the stack's code has put what comes from its secret variables.
    """

    def __init__(
        self,
        before: State,
        after: State,
        scrubber: Scrubber,
        places: Mapping[str, Origin] | None = None,
    ) -> None:
        self._scrubber = scrubber
        self._pairs: Sequence[_ObjectPair | _OutputPair] = [
            *_differing_objects(before, after, places or {}),
            *_differing_outputs(before, after, places or {}),
        ]
        for state in (before, after):
            learn_state(scrubber, state)
            scrubber.add(certain_secrets(state) | likely_secrets(state))
        scrubber.add(secret for pair in self._pairs for secret in pair.secrets())
        # Providers copy these into other attributes, and nobody may remember an old one.
        traced = [pair for pair in self._pairs if pair.origin.peak]
        found = [
            text for pair in traced for text in _by_origin(pair.origin, pair.sides(), scrubber)
        ]
        scrubber.add(found, without=literals_beside_secrets((places or {}).values()))

    @property
    def counts(self) -> dict[Action, int]:
        counts = Counter(_action(pair.before, pair.after) for pair in self._pairs)
        return {action: counts[action] for action in ("added", "changed", "removed")}

    def __len__(self) -> int:
        return len(self._pairs)

    def page(self, number: int, size: int) -> list[Difference]:
        pairs = self._pairs[(number - 1) * size : number * size]
        return [pair.described(self._scrubber) for pair in pairs]


def _differing_objects(
    before: State, after: State, places: Mapping[str, Origin]
) -> Iterator[_ObjectPair]:
    old, new = _objects(before), _objects(after)
    for address, either in sorted((old | new).items()):
        one, other = old.get(address), new.get(address)
        if not (one and other and same(one.content, other.content)):
            origin = places.get(without_keys(either.resource.address), PLAIN)
            yield _ObjectPair(address, either.resource, one, other, origin)


def _differing_outputs(
    before: State, after: State, places: Mapping[str, Origin]
) -> Iterator[_OutputPair]:
    for name in sorted(before.outputs | after.outputs):
        one, other = before.outputs.get(name), after.outputs.get(name)
        if not (one and other and same(one.value, other.value)):
            yield _OutputPair(name, one, other, places.get(f"output.{name}", PLAIN))


def _objects(state: State) -> dict[str, _Object]:
    found = {}
    for each in state.resources:
        for stored in each.instances:
            address = instance_address(
                each.module, each.mode, each.type, each.name, stored.index_key
            )
            deposed = f" (deposed {stored.deposed})" if stored.deposed else ""
            found[address + deposed] = _Object(each, stored)
    return found


def _with_mask(side: _Object | None) -> tuple[Json, Json]:
    if side is None:
        return None, None
    attributes = attributes_of(side.stored)
    return attributes, mask_of(side.resource.type, side.stored, attributes)


def _by_origin(origin: Origin, values: list[Json], scrubber: Scrubber) -> list[str]:
    masks = [mask_by_origin(origin, value, partial(is_secret, scrubber)) for value in values]
    return list(leaf_texts(list(marked_values(values, masks))))


def _masked(
    old: tuple[Json, Json], new: tuple[Json, Json], origin: Origin, scrubber: Scrubber
) -> ValueChange:
    """Each side is a value and its mask."""
    before_mask, after_mask = (
        merged(mask, mask_by_origin(origin, value, partial(is_secret, scrubber)))
        for value, mask in (old, new)
    )
    return ValueChange(
        before=old[0], after=new[0], before_sensitive=before_mask, after_sensitive=after_mask
    )


def _all_hidden(attributes: Json) -> Json:
    if not isinstance(attributes, dict):
        return attributes
    return {
        name: value if isinstance(value, Sensitive | None) else Sensitive(value)
        for name, value in attributes.items()
    }


def _action(before: object, after: object) -> Action:
    return "added" if before is None else "removed" if after is None else "changed"


def _shortened(row: Row) -> Row:
    if max(len(row.before or ""), len(row.after or "")) <= MAX_ROW_CHARACTERS:
        return row
    before, after = (text and text[:MAX_ROW_CHARACTERS] for text in (row.before, row.after))
    note = f"cut at {MAX_ROW_CHARACTERS:,} characters"
    return structs.replace(row, before=before, after=after, segments=(), note=note)
