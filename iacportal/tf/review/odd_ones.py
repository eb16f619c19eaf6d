"""The few changes that depart from what their many peers do."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from iacportal.tf.formats.plan import without_keys
from iacportal.tf.review.changes import Change
from iacportal.tf.review.diff import Row
from iacportal.tf.review.edits import with_paths

# At most one in this many is odd. Where more differ, differing is the rule.
_ONE_IN = 4
# A value is rare beside one that this many times as many have.
_OUTNUMBERED = 3
_PATHS_NAMED = 3

# A path, and which of the peers have the same value there.
_Group = tuple[str, list[int]]


def mark_odd_ones(peers: Sequence[Change], edits: Sequence[list[Row]]) -> None:
    """Sets `odd` among changes of one type and action. `edits` has a list for each.

    The instances of a resource are compared with each other. An update that has too few of those
    is compared with its whole type.
    """
    if len(peers) < _ONE_IN:
        return
    blocks = defaultdict(list)
    for peer, change in enumerate(peers):
        blocks[without_keys(change.address)].append(peer)
    notes: dict[int, str] = {}
    single = {peer for block in blocks.values() if len(block) < _ONE_IN for peer in block}
    if single and peers[0].action == "update":
        of_type = _notes(range(len(peers)), edits)
        notes = {peer: note for peer, note in of_type.items() if peer in single}
    for block in blocks.values():
        if len(block) >= _ONE_IN:
            notes |= _notes(block, edits)
    for peer, note in notes.items():
        peers[peer].odd = note


def _notes(family: Sequence[int], edits: Sequence[list[Row]]) -> dict[int, str]:
    whole: defaultdict[str, dict[int, list[object]]] = defaultdict(dict)
    # Where each starts from a value of its own, only the new values show what is usual.
    new: defaultdict[str, dict[int, list[object]]] = defaultdict(dict)
    for peer in family:
        for path, row in with_paths(edits[peer]):
            whole[path].setdefault(peer, []).append((row.key, row.op, row.before, row.after))
            new[path].setdefault(peer, []).append((row.key, row.after))
    columns = (*whole.items(), *new.items())
    rare = [group for path, held in columns for group in _rare(path, held, family)]
    paths = defaultdict(set)
    for path, holders in _smallest(rare, len(family)):
        for peer in holders:
            paths[peer].add(path)
    others = len(family) - len(paths)
    return {
        peer: f"Differs from {others:,} others in {_listed(sorted(own))}."
        for peer, own in paths.items()
    }


def _rare(path: str, values: dict[int, list[object]], family: Sequence[int]) -> list[_Group]:
    """Leaving the path alone counts as one more value."""
    holders = defaultdict(list)
    for peer, value in values.items():
        holders[tuple(value)].append(peer)
    untouched = len(family) - len(values)
    most = max(untouched, *map(len, holders.values()))
    if 0 < untouched * _OUTNUMBERED <= most:
        holders[()] = [peer for peer in family if peer not in values]
    rare = ((path, each) for each in holders.values() if len(each) * _OUTNUMBERED <= most)
    return _smallest(rare, len(family))


def _smallest(groups: Iterable[_Group], family_size: int) -> list[_Group]:
    """As many as still make a small minority. Groups of one size are taken or left together."""
    taken: list[_Group] = []
    peers: set[int] = set()
    for _, same_size in groupby(sorted(groups, key=_size), _size):
        more = list(same_size)
        peers.update(*(holders for _, holders in more))
        if len(peers) * _ONE_IN > family_size:
            break
        taken += more
    return taken


def _size(group: _Group) -> int:
    return len(group[1])


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - _PATHS_NAMED:,} more" if len(paths) > _PATHS_NAMED else ""
    return ", ".join(paths[:_PATHS_NAMED]) + more
