"""One resource change as the rules see it, and the base of the checks that judge it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json, embedded_json, leaf_texts
from iacportal.tf.formats.plan import ResourceChange, ValueChange
from iacportal.tf.masking.masks import UNKNOWN, has_mark, marked_in_change, marked_sides
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.configuration import Configuration

Block = dict[str, Json]
# Paths, each with a pattern for `matches`.
Conditions = Mapping[str, str]

_MOST_LISTED = 5
_LONGEST_QUOTED = 80


def values_at(block: Json, path: str) -> list[Json]:
    """Everything at a dotted path, which runs through lists and through JSON held in strings."""
    found = [block]
    for step in path.split(".") if path else ():
        parents, found = found, []
        for parent in parents:
            if type(parent) is str:
                parent = embedded_json(parent)
                if type(parent) is list:
                    found += [value for item in parent for value in values_at(item, step)]
            if type(parent) is dict:
                value = parent.get(step)
                if type(value) is list:
                    found += [item for item in value if item is not None]
                elif value is not None:
                    found.append(value)
            elif parent is UNKNOWN:
                found.append(parent)
    return found


def values_among(block: Json, paths: str) -> list[Json]:
    """Everything at any of several paths, which are separated by spaces."""
    return [value for path in paths.split() for value in values_at(block, path)]


def matches(pattern: str, value: Json) -> bool:
    """Whether a known value, as text and in any case, is wholly matched by a regular expression."""
    return value is not UNKNOWN and _compiled(pattern).fullmatch(str(value)) is not None


@lru_cache(maxsize=512)
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.DOTALL)


def any_holds(conditions: Conditions, block: Json) -> bool:
    for path, pattern in conditions.items():
        for value in values_at(block, path):
            if matches(pattern, value):
                return True
    return False


def listed(texts: Iterable[str]) -> str:
    unique = list(dict.fromkeys(texts))
    shown = [text[:_LONGEST_QUOTED] for text in unique[:_MOST_LISTED]]
    more = len(unique) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


class Subject:
    """`before` is empty for a create. `after` holds `UNKNOWN` in the attributes asked for."""

    __slots__ = ("after", "before", "configuration", "hidden", "is_critical", "is_new", "resource")

    def __init__(
        self,
        resource: ResourceChange,
        configuration: Configuration,
        attributes: Iterable[str],
        *,
        is_critical: bool,
    ) -> None:
        change = resource.change
        self.resource, self.configuration = resource, configuration
        self.is_new = change.actions == ("create",)
        self.is_critical = is_critical  # Then replacing it has a finding of its own.
        self.before: Block = change.before if type(change.before) is dict else {}
        self.after: Block = with_unknowns(change, attributes)
        self.hidden: list[str] = []  # Paths that a rule needed, and that are unknown.

    def is_configured(self, path: str) -> bool | None:
        """Whether the code sets a path, or None if the plan does not include that code."""
        if self.configuration.block(self.resource) is None:
            return None
        return bool(self.configuration.expressions(self.resource, path))

    def note_unknown(self, path: str, *, rarely_computed: bool = False) -> None:
        """Note an unknown value, unless it is only a default that the provider fills in."""
        configured = self.is_configured(path)
        if configured is None:
            configured = rarely_computed or self.resource.change.actions == ("update",)
        if configured:
            self.hidden.append(path)

    def note_unknowns(self, paths: Iterable[str]) -> bool:
        """Note those of some paths that are unknown, and say whether there were any."""
        unknown = [path for path in paths if UNKNOWN in values_at(self.after, path)]
        for path in unknown:
            self.note_unknown(path)
        return bool(unknown)

    def quoted(self, texts: Iterable[str], paths: Iterable[str]) -> str:
        """Details in brackets, or nothing if they were read from anything that is marked."""
        return "" if is_marked(self.resource.change, paths) else f" ({listed(texts)})"


def with_unknowns(change: ValueChange, attributes: Iterable[str]) -> Block:
    after: Block = change.after if type(change.after) is dict else {}
    masks = change.after_unknown
    if masks is True:
        return dict.fromkeys(attributes, UNKNOWN)
    if not masks or type(masks) is not dict:
        return after
    unknowns = {}
    for name in attributes:
        mask = masks.get(name)
        if mask is True:
            unknowns[name] = UNKNOWN
        elif mask and has_mark(mask):
            unknowns[name] = marked_sides(ValueChange(after=after.get(name), after_unknown=mask))[1]
    return after | unknowns if unknowns else after


def is_marked(change: ValueChange, paths: Iterable[str]) -> bool:
    """Whether the attributes that paths start at hold a marked value, or a copy of one."""
    masks = [mask for mask in (change.before_sensitive, change.after_sensitive) if has_mark(mask)]
    if not masks:
        return False
    names = {path.partition(".")[0] for path in paths}
    if any(type(mask) is not dict or any(has_mark(mask.get(n)) for n in names) for mask in masks):
        return True
    sides = [side for side in (change.before, change.after) if type(side) is dict]
    held = leaf_texts([side.get(name) for side in sides for name in names])
    return not set(leaf_texts(marked_in_change(change))).isdisjoint(held)


class Check(Struct, frozen=True):
    """A row of a provider's table. It is only asked when an attribute that it reads changes."""

    def paths(self) -> list[str]:
        """Every path that it reads."""
        raise NotImplementedError

    def judges_creates(self) -> bool:
        return True

    def findings(self, subject: Subject) -> Iterator[Finding]:
        raise NotImplementedError


def paths_within(block: str, *groups: str) -> list[str]:
    prefix = f"{block}." if block else ""
    return [prefix + path for group in groups for path in group.split()]
