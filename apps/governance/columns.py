"""The facts of a scope's stacks as numpy columns."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apps.governance.packing import ROW_FIELDS
from apps.governance.scope import Scope, Spell

Column = NDArray[Any]
# Seconds since 1970: from the first, up to but not including the second.
Window = tuple[int, int]

_ROW = np.dtype(ROW_FIELDS)


@dataclass(frozen=True)
class Facts:
    """Oldest first. `member` is a position in the scope's members."""

    member: Column
    at: Column
    value: Column
    _slices: dict[Window, slice] = field(default_factory=dict)

    def within(self, window: Window) -> slice:
        if window not in self._slices:
            self._slices[window] = slice(*self.at.searchsorted(window).tolist())
        return self._slices[window]


@dataclass(frozen=True)
class Spells:
    member: Column
    since: Column
    # Infinite while it lasts.
    until: Column

    def open_at(self, moment: float) -> Column:
        return np.flatnonzero((self.since < moment) & (self.until >= moment))


class Columns:
    def __init__(self, scope: Scope) -> None:
        self.size = len(scope.members)
        ids = [member.id for member in scope.members]
        # The last place stands for every ID beyond it.
        self._position = np.full(max(ids, default=0) + 2, -1)
        self._position[ids] = np.arange(self.size)

        chunks: defaultdict[str, defaultdict[str, list[bytes]]]
        chunks = defaultdict(lambda: defaultdict(list))
        for packed in scope.packs:
            for series, labels in packed.items():
                for label, rows in labels.items():
                    chunks[series][label].append(rows)
        self._facts = {
            series: {label: self._unpack(b"".join(rows)) for label, rows in labels.items()}
            for series, labels in chunks.items()
        }
        self.emergencies = self._spells(scope.emergencies)
        self.incidents = self._incidents(scope)

    def count(self, names: Iterable[str], window: Window) -> int:
        return sum(len(facts.at[facts.within(window)]) for facts in self._each(names))

    def count_by_label(self, name: str, window: Window) -> dict[str, int]:
        labels = self._facts.get(name, {}).items()
        counts = {label: len(facts.at[facts.within(window)]) for label, facts in labels}
        return {label: count for label, count in counts.items() if count}

    def values(self, names: Iterable[str], window: Window) -> Column:
        parts = [facts.value[facts.within(window)] for facts in self._each(names)]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])

    def members(self, names: Iterable[str], window: Window) -> Column:
        """In the order of `values`."""
        parts = [facts.member[facts.within(window)] for facts in self._each(names)]
        return np.concatenate(parts) if parts else np.empty(0, int)

    def per_member(self, members: Column, weights: Column | None = None) -> Column:
        return np.bincount(members, weights, minlength=self.size)

    def extent(self, window: Window, *, without: Iterable[str] = ()) -> tuple[int, int] | None:
        """The first and the last second with a fact, of any series but those named."""
        moments: list[int] = []
        for facts in self._each(self._facts.keys() - set(without)):
            if len(at := facts.at[facts.within(window)]):
                moments += int(at[0]), int(at[-1])
        start, end = window
        edges = np.concatenate([self.emergencies.since, self.emergencies.until])
        moments += edges[(edges >= start) & (edges < end)].astype(int).tolist()
        return (min(moments), max(moments)) if moments else None

    def _each(self, names: Iterable[str]) -> list[Facts]:
        return [facts for name in names for facts in self._facts.get(name, {}).values()]

    def _unpack(self, content: bytes) -> Facts:
        rows = np.frombuffer(content, _ROW)
        member = self._position.take(rows["stack"], mode="clip")
        kept = np.flatnonzero(member >= 0)
        # What was read live comes last, though it may be older than the rollups.
        kept = kept[rows["at"][kept].argsort(kind="stable")]
        return Facts(member[kept], rows["at"][kept].astype(np.int64), rows["value"][kept])

    def _spells(self, spells: list[Spell]) -> Spells:
        member = self._position.take(np.array([each.stack for each in spells], int), mode="clip")
        since = np.array([each.since.timestamp() for each in spells])
        until = np.array([each.until.timestamp() if each.until else math.inf for each in spells])
        kept = member >= 0
        return Spells(member[kept], since[kept], until[kept])

    def _incidents(self, scope: Scope) -> Spells:
        lasting = self._spells(scope.incidents)
        member, since, until = lasting.member, lasting.since, lasting.until
        for closed in self._each(["incident_was_open_since"]):
            ended = closed.within((0, int(scope.period.end.timestamp())))
            member = np.append(member, closed.member[ended])
            since = np.append(since, closed.value[ended])
            until = np.append(until, closed.at[ended])
        in_use = np.array([each.archived_at is None for each in scope.members], bool)[member]
        return Spells(member[in_use], since[in_use], until[in_use])


def median(values: Column) -> float | None:
    """The middle value, or the mean of the middle two."""
    if not (count := len(values)):
        return None
    ordered = np.sort(values)
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2


def p95(values: Column) -> float | None:
    """By nearest rank, so it is always a value that occurred."""
    if not (count := len(values)):
        return None
    return float(np.sort(values)[math.ceil(count * 95 / 100) - 1])
