"""Facts as rows of 16 bytes, which numpy reads without parsing."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from apps.governance.extraction import Fact, Span
from apps.governance.sources import SOURCES

# Series → label → rows, oldest first.
Packed = dict[str, dict[str, bytes]]

# Periods begin on whole seconds, so dropping a moment's fraction moves no fact across an edge.
ROW_FIELDS = [("stack", "<u4"), ("at", "<u4"), ("value", "<f8")]
_ROW = struct.Struct("<IId")


def facts_in(spans: Sequence[Span], stack_id: int | None = None) -> Iterator[Fact]:
    for source in SOURCES if spans else ():
        yield from source.facts(spans, stack_id)


def pack(facts: Iterable[Fact]) -> Packed:
    rows: defaultdict[tuple[str, str], list[bytes]] = defaultdict(list)
    for fact in sorted(facts, key=lambda fact: fact.at):
        row = _ROW.pack(fact.stack, int(fact.at.timestamp()), fact.value)
        rows[fact.series, fact.label].append(row)
    packed: Packed = {}
    for (series, label), each in rows.items():
        packed.setdefault(series, {})[label] = b"".join(each)
    return packed
