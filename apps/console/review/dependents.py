"""Laying out what depends on a resource as an indented tree, narrow enough for a phone."""

from dataclasses import dataclass

from apps.console.shared import badge_styles
from iacportal.tf.review.plan_review import Change

WIDTH = 360
_NODE_HEIGHT, _PITCH = 36, 43
_INDENT, _DEEPEST = 18, 5
_PADDING = 9
_CHARACTER_WIDTH = 7.25


@dataclass(frozen=True)
class Node:
    address: str
    action: str
    depth: int
    y: int
    parent: "Node | None"

    @property
    def x(self) -> int:
        return 1 + _INDENT * min(self.depth, _DEEPEST)

    @property
    def width(self) -> int:
        return WIDTH - 1 - self.x

    @property
    def label(self) -> str:
        """The end of an address is what tells it from its neighbours."""
        room = int((self.width - 2 * _PADDING) / _CHARACTER_WIDTH)
        return self.address if len(self.address) <= room else f"…{self.address[1 - room :]}"

    @property
    def tone(self) -> badge_styles.Tone:
        return badge_styles.action_style(self.action).tone

    @property
    def fate(self) -> str:
        if not self.action:
            return "not in this plan"
        return f"to {badge_styles.action_style(self.action).word}"

    @property
    def edge(self) -> str:
        """An SVG path from under its parent to its own left side."""
        if self.parent is None:
            return ""
        x = min(self.parent.x, self.x - _INDENT) + _INDENT // 2
        return f"M{x} {self.parent.y + _NODE_HEIGHT}V{self.y + _NODE_HEIGHT // 2}H{self.x}"


@dataclass(frozen=True)
class Picture:
    nodes: list[Node]
    total: int
    width: int = WIDTH
    node_height: int = _NODE_HEIGHT
    padding: int = _PADDING

    @property
    def height(self) -> int:
        return self.nodes[-1].y + _NODE_HEIGHT + 1

    @property
    def left_out(self) -> int:
        return self.total - (len(self.nodes) - 1)


def picture_of(change: Change, *, most: int | None = None) -> Picture | None:
    if not change.dependents:
        return None
    root = Node(change.address, change.action, depth=0, y=1, parent=None)
    nodes, by_address = [root], {root.address: root}
    for dependent in change.dependents[:most]:
        parent = by_address.get(dependent.via, root)
        y = nodes[-1].y + _PITCH
        nodes.append(Node(dependent.address, dependent.action, parent.depth + 1, y, parent))
        by_address[dependent.address] = nodes[-1]
    return Picture(nodes, total=len(change.dependents) + change.more_dependents)
