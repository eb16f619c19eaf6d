"""What is known of a value without computing it: how near it is to a secret, and its literals."""

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum

from msgspec import Struct

# Members that stand for every item of a list, and for the value under any key of a map.
ITEMS, ANY = "[]", "*"

_MAX_DEPTH = 16


class Secrecy(IntEnum):
    NONE = 0
    VERBATIM = 1  # It holds a secret as it is, where a scrubber finds it.
    ESCAPED = 2  # The same, quoted once as JSON or YAML.
    COMPUTED = 3
    CHOSEN = 4  # A secret picked it, so even a literal says something about the secret.


class Origin(Struct, frozen=True, omit_defaults=True):
    """`secrecy` and `literals` hold for the value and for all that is inside it."""

    secrecy: Secrecy = Secrecy.NONE
    literals: frozenset[str] = frozenset()
    members: dict[str, "Origin"] = {}
    # The greatest secrecy, here or in any member.
    peak: Secrecy = Secrecy.NONE

    def member(self, key: str) -> "Origin":
        """Code reads a nested block with an index or without, so a list's items count too."""
        found = [self._own, *(self.members[k] for k in (key, ANY) if k in self.members)]
        if ITEMS in self.members:
            found.append(self.members[ITEMS].member(key))
        return union(found)

    def item(self) -> "Origin":
        """Of a value that is known to be a list. JSON syntax writes a lone block as an object."""
        return union([self._own, self.members[ITEMS]]) if ITEMS in self.members else self

    def element(self) -> "Origin":
        """Any one value of a list or a map."""
        return union([self._own, *self.members.values()])

    def key(self) -> "Origin":
        """Any one key. Those of a set are its items."""
        items = self.members.get(ITEMS, PLAIN)
        names = Origin(literals=frozenset(self.members.keys() - {ITEMS, ANY}))
        return union([self._own, names, items._own])

    def flat(self, at_least: Secrecy = Secrecy.NONE) -> "Origin":
        """Of a value made from all of this one. `at_least` counts only if there is a secret."""
        return leaf(self.peak and max(self.peak, at_least), self.all_literals())

    def all_literals(self) -> Iterator[str]:
        yield from self.literals
        for name, inner in self.members.items():
            if name not in (ITEMS, ANY):
                yield name
            yield from inner.all_literals()

    def mapped(self, change: Callable[[Secrecy], Secrecy]) -> "Origin":
        if not self.peak:
            return self
        members = {name: inner.mapped(change) for name, inner in self.members.items()}
        return union([leaf(change(self.secrecy), self.literals), holding(members)])

    def bounded(self, depth: int = _MAX_DEPTH) -> "Origin":
        """Code that refers to itself must not make origins grow for ever."""
        if not self.members:
            return self
        if depth == 0:
            return self.flat()
        members = {name: inner.bounded(depth - 1) for name, inner in self.members.items()}
        return Origin(self.secrecy, self.literals, members, self.peak)

    def secret_part(self) -> "Origin":
        members = {name: each.secret_part() for name, each in self.members.items() if each.peak}
        return Origin(
            self.secrecy, self.literals if self.secrecy else frozenset(), members, self.peak
        )

    def without_ingredients(self) -> "Origin":
        """Keeps a literal only where it is the value, or stands beside a secret."""
        if not self.members:
            return self if self.secrecy or len(self.literals) <= 1 else PLAIN
        members = {name: each.without_ingredients() for name, each in self.members.items()}
        return Origin(self.secrecy, self.literals, members, self.peak)

    @property
    def _own(self) -> "Origin":
        if not self.members:
            return self
        return leaf(self.secrecy, self.literals) if self.secrecy or self.literals else PLAIN


PLAIN = Origin()


def leaf(secrecy: Secrecy = Secrecy.NONE, literals: Iterable[str] = ()) -> Origin:
    return Origin(secrecy, frozenset(literals), {}, secrecy)


def holding(members: dict[str, Origin]) -> Origin:
    peak = max((each.peak for each in members.values()), default=Secrecy.NONE)
    return Origin(members=members, peak=peak)


def union(origins: Iterable[Origin]) -> Origin:
    """Of a value that may be any of these."""
    given = [each for each in origins if each is not PLAIN]
    if len(given) <= 1:
        return given[0] if given else PLAIN
    members: dict[str, list[Origin]] = {}
    for origin in given:
        for name, inner in origin.members.items():
            members.setdefault(name, []).append(inner)
    return Origin(
        max(each.secrecy for each in given),
        frozenset().union(*(each.literals for each in given)),
        {name: union(inner) for name, inner in members.items()},
        max(each.peak for each in given),
    )


def chosen_by(selector: Origin, origin: Origin) -> Origin:
    return union([leaf(Secrecy.CHOSEN), origin]) if selector.peak else origin


def keyed(key: Origin, value: Origin) -> Origin:
    """Of a map whose keys are not written out."""
    entries = holding({ANY: value})
    return union([key, entries]).flat() if key.peak else entries
