"""Matching up the items of two sequences by their content, in close to linear time."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Sequence
from difflib import SequenceMatcher

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.masking.masks import fingerprint

Pair = tuple[int, int]

NAMING_KEYS = ("name", "Name", "Sid", "key", "id")

# Searches that compare everything with everything stop at this many comparisons.
_MAX_COMPARISONS = 40_000
_MIN_LIKENESS = 0.5


def common_subsequence(
    old: Sequence[Hashable], new: Sequence[Hashable], *, anchor: bool = True
) -> list[Pair]:
    """The positions of equal items that keep their order."""
    shorter = min(len(old), len(new))
    head = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    tail = next((i for i in range(shorter - head) if old[-1 - i] != new[-1 - i]), shorter - head)
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    middle: list[Pair] = []
    if len(old_middle) * len(new_middle) > _MAX_COMPARISONS:
        middle = _around_unique_items(old_middle, new_middle) if anchor else []
    elif old_middle and new_middle:
        blocks = SequenceMatcher(None, old_middle, new_middle, autojunk=False).get_matching_blocks()
        middle = [(i + step, j + step) for i, j, size in blocks for step in range(size)]
    return [
        *((i, i) for i in range(head)),
        *((i + head, j + head) for i, j in middle),
        *((len(old) - back, len(new) - back) for back in range(tail, 0, -1)),
    ]


def _around_unique_items(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Pair]:
    """Patience diff: items that occur once on each side cut the work into small gaps."""
    old_counts, new_counts = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if new_counts[item] == 1 == old_counts[item]}
    anchors = _longest_rising([(i, places[item]) for i, item in enumerate(old) if item in places])
    pairs: list[Pair] = []
    old_start = new_start = 0
    for old_end, new_end in (*anchors, (len(old), len(new))):
        gap = common_subsequence(old[old_start:old_end], new[new_start:new_end], anchor=False)
        pairs.extend((i + old_start, j + new_start) for i, j in gap)
        pairs.append((old_end, new_end))
        old_start, new_start = old_end + 1, new_end + 1
    return pairs[:-1]


def _longest_rising(pairs: list[Pair]) -> list[Pair]:
    ends: list[Pair] = []
    previous: dict[Pair, Pair | None] = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = []
    link = ends[-1] if ends else None
    while link:
        chain.append(link)
        link = previous[link]
    return chain[::-1]


class Alignment:
    """Where each item of a new list came from. The three maps go from new to old position."""

    def __init__(self, old: list[Json], new: list[Json]) -> None:
        old_prints, new_prints = list(map(fingerprint, old)), list(map(fingerprint, new))
        self.kept = {j: i for i, j in common_subsequence(old_prints, new_prints)}
        self._old_left = dict(enumerate(old))
        self._new_left = dict(enumerate(new))
        self._take(self.kept)
        self.moved = self._take(self._equal_by(old_prints, new_prints))
        self.edited = self._take(self._equal_by(list(map(_name, old)), list(map(_name, new))))
        self.edited |= self._take(self._most_alike())
        self.edited |= self._take(self._only_candidates())
        self.removed = list(self._old_left)

    def _take(self, sources: dict[int, int]) -> dict[int, int]:
        for j, i in sources.items():
            del self._old_left[i], self._new_left[j]
        return sources

    def _equal_by(self, old_keys: list[bytes], new_keys: list[bytes]) -> dict[int, int]:
        waiting: defaultdict[bytes, deque[int]] = defaultdict(deque)
        for i in self._old_left:
            if old_keys[i]:
                waiting[old_keys[i]].append(i)
        return {j: queue.popleft() for j in self._new_left if (queue := waiting.get(new_keys[j]))}

    def _most_alike(self) -> dict[int, int]:
        if not 0 < len(self._old_left) * len(self._new_left) <= _MAX_COMPARISONS:
            return {}
        old_traits = {i: traits for i, item in self._old_left.items() if (traits := _traits(item))}
        new_traits = {j: traits for j, item in self._new_left.items() if (traits := _traits(item))}
        ranked = sorted(
            (-likeness, abs(i - j), i, j)
            for i, one in old_traits.items()
            for j, other in new_traits.items()
            if (likeness := len(one & other) / max(len(one), len(other))) >= _MIN_LIKENESS
        )
        sources: dict[int, int] = {}
        for _, _, i, j in ranked:
            if j not in sources and i in old_traits:
                del old_traits[i]
                sources[j] = i
        return sources

    def _only_candidates(self) -> dict[int, int]:
        """One item out and one in at the same place is an edit, unless their names differ."""
        if len(self._old_left) != 1 or self._old_left.keys() != self._new_left.keys():
            return {}
        [(index, one)] = self._old_left.items()
        return {} if _name(one) and _name(self._new_left[index]) else {index: index}


def _name(item: Json) -> bytes:
    if isinstance(item, dict):
        for key in NAMING_KEYS:
            if isinstance(name := item.get(key), str) and name:
                return fingerprint([key, name])
    return b""


def _traits(item: Json) -> set[Hashable]:
    """What an object or text is made of. Unset attributes make no two objects alike."""
    if isinstance(item, dict):
        return {(key, fingerprint(value)) for key, value in item.items() if value}
    if isinstance(item, str) and "\n" in item:
        return set(item.splitlines())
    return set()
