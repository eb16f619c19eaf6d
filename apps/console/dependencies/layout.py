"""Where the graph's stacks and arrows go: in columns, each stack right of all that it reads."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from apps.stacks.services.dependencies import Edge, Graph, Node, reachable

BOX_WIDTH, BOX_HEIGHT = 176, 44
_GUTTER = 72
_BOX_PITCH, _LANE_PITCH = 54, 10
_MARGIN = 4
_LABEL_LENGTH = 21


class _Slot(NamedTuple):
    """A stack's box or, in a later column, the lane that all its longer arrows share."""

    column: int
    slug: str


@dataclass(frozen=True)
class Box:
    node: Node
    x: int
    y: int
    # The path of its own arrows, to pick them out.
    trace: str

    @property
    def label(self) -> str:
        """Names often differ only at one end, so the middle is what goes."""
        slug, half = self.node.slug, _LABEL_LENGTH // 2
        return slug if len(slug) <= _LABEL_LENGTH else f"{slug[:half]}…{slug[-half:]}"


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    boxes: list[Box]
    arrows: str


def drawings_of(graph: Graph) -> list[Drawing]:
    """One for each set of connected stacks, the largest first."""
    drawings, edges = [], graph.edges
    while edges:
        both_ways = [*edges, *((stack, upstream) for upstream, stack in edges)]
        connected = reachable(edges[0].stack, both_ways)
        drawings.append(_Layout([e for e in edges if e.stack in connected]).drawing(graph.nodes))
        edges = [edge for edge in edges if edge.stack not in connected]
    return sorted(drawings, key=lambda drawing: -len(drawing.boxes))


class _Layout:
    def __init__(self, edges: list[Edge]) -> None:
        self._column_of = _columns(edges)
        self._routes = {edge: self._route(edge) for edge in edges}
        self._before: defaultdict[_Slot, set[_Slot]] = defaultdict(set)
        self._after: defaultdict[_Slot, set[_Slot]] = defaultdict(set)
        for route in self._routes.values():
            for left, right in pairwise(route):
                self._before[right].add(left)
                self._after[left].add(right)
        self._columns: list[list[_Slot]] = [[] for _ in range(max(self._column_of.values()) + 1)]
        for slot in sorted({*self._before, *self._after}):
            self._columns[slot.column].append(slot)
        self._y: dict[_Slot, int] = {}
        # Rightwards, back and rightwards again: each pass takes out crossings.
        for step, neighbours in ((1, self._before), (-1, self._after), (1, self._before)):
            for column in self._columns[::step]:
                self._place(column, neighbours)

    def drawing(self, nodes: dict[str, Node]) -> Drawing:
        strokes: defaultdict[str, set[str]] = defaultdict(set)
        for edge, route in self._routes.items():
            arrow = [self._stroke(left, right) for left, right in pairwise(route)]
            for slug in edge:
                strokes[slug].update(arrow)
        boxes = [
            Box(
                nodes[slot.slug],
                _x(slot),
                self._y[slot] - BOX_HEIGHT // 2,
                "".join(sorted(strokes[slot.slug])),
            )
            for column in self._columns
            for slot in column
            if self._is_box(slot)
        ]
        return Drawing(
            width=boxes[-1].x + BOX_WIDTH + _MARGIN,
            height=max(self._y.values()) + BOX_HEIGHT // 2 + _MARGIN,
            boxes=boxes,
            arrows="".join(sorted(set().union(*strokes.values()))),
        )

    def _route(self, edge: Edge) -> list[_Slot]:
        first, last = self._column_of[edge.upstream], self._column_of[edge.stack]
        lanes = [_Slot(column, edge.upstream) for column in range(first, last)]
        return [*lanes, _Slot(last, edge.stack)]

    def _is_box(self, slot: _Slot) -> bool:
        return self._column_of[slot.slug] == slot.column

    def _place(self, column: list[_Slot], neighbours: dict[_Slot, set[_Slot]]) -> None:
        """In the order of their neighbours, and packed, so that no drawing is mostly gaps."""

        def pull(slot: _Slot) -> int:
            return median_low(
                [self._y[each] for each in neighbours[slot]] or [self._y.get(slot, 0)]
            )

        column.sort(key=pull)
        top = 0
        for slot in column:
            pitch = _BOX_PITCH if self._is_box(slot) else _LANE_PITCH
            self._y[slot] = top + pitch // 2
            top += pitch

    def _stroke(self, left: _Slot, right: _Slot) -> str:
        start, end, y = _x(left) + BOX_WIDTH, _x(right), self._y[right]
        bend = start + _GUTTER // 2
        curve = f"M{start} {self._y[left]}C{bend} {self._y[left]} {bend} {y} {end - 8} {y}"
        return curve + ("h7m-5 -4l5 4l-5 4" if self._is_box(right) else f"H{end + BOX_WIDTH}")


def _columns(edges: list[Edge]) -> dict[str, int]:
    upstreams = defaultdict(list)
    for upstream, stack in edges:
        upstreams[stack].append(upstream)
    columns: dict[str, int] = {}
    for slug in TopologicalSorter(upstreams).static_order():
        columns[slug] = max((columns[each] + 1 for each in upstreams.get(slug, ())), default=0)
    return columns


def _x(slot: _Slot) -> int:
    return _MARGIN + slot.column * (BOX_WIDTH + _GUTTER)
