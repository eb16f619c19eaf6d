"""Updates that destroy data, though the plan deletes nothing."""

from collections.abc import Iterator
from itertools import chain, repeat
from math import inf
from typing import ClassVar, NamedTuple

from iacportal.tf.formats.jsontext import Json, embedded_json
from iacportal.tf.policy.findings import Finding
from iacportal.tf.policy.risk.durations import magnitude
from iacportal.tf.policy.risk.subject import (
    Block,
    Check,
    Subject,
    any_holds,
    listed,
    matches,
    paths_within,
    values_among,
    values_at,
)
from iacportal.tf.policy.rules import RULES


class _InPlace(Check, frozen=True):
    """Replacing a store has a finding of its own. Replacing its policy counts as an update."""

    def judges_creates(self) -> bool:
        return False

    def findings(self, subject: Subject) -> Iterator[Finding]:
        is_lost_anyway = subject.is_critical and subject.resource.change.actions != ("update",)
        if is_lost_anyway or subject.note_unknowns(self.paths()):
            return
        if message := self._loss(subject):
            yield RULES["data-loss"].finding(subject.resource.address, message)

    def _loss(self, subject: Subject) -> str:
        raise NotImplementedError


class _Limit(NamedTuple):
    size: float
    text: str


class Retention(_InPlace, frozen=True):
    """How long, or how many, of something are kept."""

    path: str  # Or several that end in their units, such as "lock.days lock.years".
    forever: str = ""  # The pattern of values that stand for no limit.
    unset: float | None = None  # What leaving it out amounts to, if that is certain.
    within: str = ""  # Blocks that each have their own, and are told apart by `key`.
    key: str = ""
    zero_is_off: bool = False  # Then a `Protection` reports it.
    entry: str = ""  # Its name in the map at `path`, where the name has dots of its own.
    unit: str = ""  # The path of a word such as "WEEKS".

    _effect: ClassVar[str] = (
        "What is past the new limit is removed for good, though the plan deletes nothing. "
        "Check that nobody needs it, or copy it first."
    )

    def paths(self) -> list[str]:
        return paths_within(self.within, self.path, self.key, self.unit)

    def _loss(self, subject: Subject) -> str:
        for was, now in _paired(self._limits(subject.before), self._limits(subject.after)):
            if now.size < was.size and not (self.zero_is_off and now.size == 0):
                details = subject.quoted([f"from {was.text} to {now.text}"], self.paths())
                names = listed(paths_within(self.within, self.path))
                return f"The change to {names} keeps less than before{details}. {self._effect}"
        return ""

    def _limits(self, side: Block) -> dict[str, list[_Limit]]:
        limits: dict[str, list[_Limit]] = {}
        for block in values_at(side, self.within):
            values = [each for each in self._values(block) if each != ""]
            if known := [limit for each in values or [None] if (limit := self._limit(each))]:
                limits.setdefault(str(values_among(block, self.key)), []).append(max(known))
        return limits

    def _values(self, block: Json) -> list[Json]:
        paths = self.path.split()
        if len(paths) > 1:
            return [
                f"{n} {path.rpartition('.')[2]}" for path in paths for n in values_at(block, path)
            ]
        values = values_at(block, self.path)
        if units := values_among(block, self.unit):
            return [f"{each} {units[0]}".lower() for each in values]
        if not self.entry:
            return values
        maps = (embedded_json(each) if type(each) is str else each for each in values)
        return [each.get(self.entry) for each in maps if type(each) is dict]

    def _limit(self, value: Json) -> _Limit | None:
        size = self.unset if value is None else magnitude(value)
        if size == inf or (self.forever and matches(self.forever, value)):
            return _Limit(inf, "no limit")
        return None if size is None else _Limit(size, "none" if value is None else str(value))


def _paired(
    old: dict[str, list[_Limit]], new: dict[str, list[_Limit]]
) -> Iterator[tuple[_Limit, _Limit]]:
    """Each old limit with its heir: one of its name, else of a new name, else the longest left."""
    groups = [(old[key], new[key]) for key in sorted(old.keys() & new.keys())]
    gone = [each for key in old.keys() - new.keys() for each in old[key]]
    added = [each for key in new.keys() - old.keys() for each in new[key]]
    longest = max((each for limits in new.values() for each in limits), default=None)
    if longest is None:
        return
    for were, are in (*groups, (gone, added)):
        heirs = chain(sorted(are, reverse=True), repeat(longest))
        yield from zip(sorted(were, reverse=True), heirs, strict=False)


class Hold(Retention, frozen=True):
    """How long something cannot be changed or deleted."""

    _effect: ClassVar[str] = (
        "What it locks can then be overwritten or deleted sooner, by anyone or by an expiry. "
        "Check that no law, contract or recovery plan counts on the longer period."
    )


def lifetime(path: str, within: str = "", key: str = "") -> Retention:
    """A limit that there need not be: 0, -1 and leaving it out all keep for ever."""
    return Retention(path, forever="0s?|-1", unset=inf, within=within, key=key)


def kafka_retention(path: str) -> list[Check]:
    """A topic's limits, in its map of Kafka settings. Left out, they are the broker's."""
    return [Retention(path, forever="-1", entry=f"retention.{unit}") for unit in ("ms", "bytes")]


class Mode(_InPlace, frozen=True):
    """A setting that says how strictly the limits beside it spare data."""

    path: str
    strict: str
    lax: str
    effect: str

    def paths(self) -> list[str]:
        return [self.path]

    def _loss(self, subject: Subject) -> str:
        was_strict = any_holds({self.path: self.strict}, subject.before)
        if not (was_strict and any_holds({self.path: self.lax}, subject.after)):
            return ""
        return (
            f"After the change to {self.path}, {self.effect}, though the plan deletes nothing. "
            "Check that nobody counts on that data being kept."
        )


class Parts(_InPlace, frozen=True):
    """Named parts of a store that hold data, such as its replicas or columns."""

    path: str
    noun: str = "replica"

    def paths(self) -> list[str]:
        return [self.path]

    def _loss(self, subject: Subject) -> str:
        # Azure accepts both "West Europe" and "westeurope".
        old, new = (
            {str(each).lower().replace(" ", ""): str(each) for each in values_at(side, self.path)}
            for side in (subject.before, subject.after)
        )
        if not (dropped := [name for key, name in old.items() if key not in new]):
            return ""
        return (
            f"It drops a {self.noun}{subject.quoted(dropped, self.paths())} with the data in it, "
            "though the plan deletes nothing. Find out what reads it, or counts on it in an "
            "outage."
        )


class Script(_InPlace, frozen=True):
    """A list of statements, of which an update runs the new ones."""

    path: str
    destructive: str  # The pattern of those that remove data.

    def paths(self) -> list[str]:
        return [self.path]

    def _loss(self, subject: Subject) -> str:
        old = values_at(subject.before, self.path)
        new = (each for each in values_at(subject.after, self.path) if each not in old)
        if not any(matches(self.destructive, each) for each in new):
            return ""
        return (
            f"A new statement in its {self.path} drops data or sets an expiry on it, though the "
            "plan deletes nothing. Check that nobody needs that data, or copy it first."
        )


class Copies(_InPlace, frozen=True):
    """A number of replicas, or a setting that keeps one while it matches `when`."""

    path: str
    when: str = ""

    def paths(self) -> list[str]:
        return [self.path]

    def _loss(self, subject: Subject) -> str:
        old, new = self._count(subject.before), self._count(subject.after)
        if old is None or new is None or new >= old:
            return ""
        return (
            f"The change to {self.path} drops a replica, so fewer copies of the data are left. "
            "Find out what reads it, or counts on it in an outage."
        )

    def _count(self, side: Block) -> float | None:
        values = values_at(side, self.path)
        if self.when:
            return sum(matches(self.when, each) for each in values)
        return magnitude(values[0]) if values else None
