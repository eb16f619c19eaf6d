"""Lifecycle rules of any provider, reduced to what they delete."""

from collections.abc import Iterator
from math import inf

from msgspec import Struct

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.masks import UNKNOWN
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.durations import magnitude
from iacportal.tf.policy.risk.parents import Parent
from iacportal.tf.policy.risk.subject import (
    Block,
    Check,
    Conditions,
    Subject,
    any_holds,
    matches,
    paths_within,
    values_among,
    values_at,
)
from iacportal.tf.policy.rules import RULES

POSITIVE = r"[1-9]\d*"

_NO_FILTER = "|0|any"


class _Reach(Struct, frozen=True):
    """What one rule matches: whatever meets all of these conditions."""

    ages: list[float]
    prefixes: tuple[str, ...]
    choices: list[set[str]]
    tags: set[tuple[str, str]]

    def covers(self, other: "_Reach") -> bool:
        return (
            all(mine <= theirs for mine, theirs in zip(self.ages, other.ages, strict=True))
            and all(prefix.startswith(self.prefixes) for prefix in other.prefixes)
            and all(
                not mine or (theirs and theirs <= mine)
                for mine, theirs in zip(self.choices, other.choices, strict=True)
            )
            and self.tags <= other.tags
        )


class Expiry(Check, frozen=True):
    """Rules that delete from a store. Paths start at `within`, but for `paused` and `parent`."""

    within: str
    ages: str = ""  # Thresholds, where a higher one spares more.
    prefixes: str = ""
    choices: str = ""  # Each holds the values to which the rule is limited, if any.
    tags: str = ""
    only: Conditions = {}
    unless: Conditions = {}
    ceilings: str = ""  # Thresholds, where a lower one matches less.
    sparing: Conditions = {}  # What makes a rule keep whatever it matches from the others.
    paused: Conditions = {}
    parent: Parent | None = None  # Given if the rules are a resource apart from their store.

    def paths(self) -> list[str]:
        filters = [self.ages, self.ceilings, self.prefixes, self.choices, self.tags]
        filters += [*self.only, *self.unless, *self.sparing]
        naming = self.parent.paths() if self.parent else []
        return [self.within, *paths_within(self.within, *filters), *self.paused, *naming]

    def judges_creates(self) -> bool:
        return self.parent is not None

    def findings(self, subject: Subject) -> Iterator[Finding]:
        if self.parent and self.parent.is_taken_over(subject):
            before = {}
        elif self._keeps_store(subject):
            before = subject.before
        else:
            return
        if not subject.note_unknowns([self.within]):
            subject.note_unknowns(paths_within(self.within, self.ages))
        if self._deletes_more(before, subject.after):
            yield RULES["data-loss"].finding(
                subject.resource.address,
                f"It adds or widens an expiry ({self.within.partition('.')[0]}), which also "
                "applies to what is stored already. That is removed for good, though the plan "
                "deletes nothing. Check what it matches today, or copy that first.",
            )

    def _keeps_store(self, subject: Subject) -> bool:
        resource = subject.resource
        if "create" not in resource.change.actions:
            return True
        if subject.is_new or not self.parent:
            return False
        return not self.parent.is_deleted(resource, subject.configuration)

    def _deletes_more(self, before: Block, after: Block) -> bool:
        deleted = self._reaches(after, self.only)
        if not _cover(self._reaches(before, self.only), deleted):
            return True
        if not (deleted and self.sparing):
            return False
        return not _cover(self._reaches(after, self.sparing), self._reaches(before, self.sparing))

    def _reaches(self, side: Block, only: Conditions) -> list[_Reach]:
        if any_holds(self.paused, side):
            return []
        return [
            self._reach(rule)
            for rule in values_at(side, self.within)
            if type(rule) is dict
            and (not only or any_holds(only, rule))
            and not any_holds(self.unless, rule)
        ]

    def _reach(self, rule: Block) -> _Reach:
        def texts(paths: str, ignored: str) -> set[str]:
            known = (each for each in values_among(rule, paths) if each is not UNKNOWN)
            return {str(each) for each in known if not matches(ignored, each)}

        def size(path: str) -> float:
            return max((magnitude(each) or 0 for each in texts(path, "")), default=0)

        # Negated, a ceiling compares like an age.
        ceilings = [-(size(path) or inf) for path in self.ceilings.split()]
        return _Reach(
            ages=[*map(size, self.ages.split()), *ceilings],
            prefixes=tuple(texts(self.prefixes, "")) or ("",),
            choices=[texts(path, _NO_FILTER) for path in self.choices.split()],
            tags={pair for each in values_among(rule, self.tags) for pair in _tag_pairs(each)},
        )


def _cover(wider: list[_Reach], narrower: list[_Reach]) -> bool:
    return all(any(each.covers(other) for each in wider) for other in narrower)


def _tag_pairs(tags: Json) -> list[tuple[str, str]]:
    """From a map of tags, or from a block for one."""
    if type(tags) is not dict:
        return []
    if "value" in tags and (name := tags.get("key") or tags.get("name")):
        tags = {str(name): tags["value"]}
    return [(name, str(value)) for name, value in tags.items() if value]
