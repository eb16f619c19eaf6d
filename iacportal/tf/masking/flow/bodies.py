"""The origin of a block's body, in either syntax."""

from collections import defaultdict
from dataclasses import dataclass, field

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.language.hcl import Attribute, Block
from iacportal.tf.masking.flow.code import File
from iacportal.tf.masking.flow.expressions import Scope, origin_of, origin_of_template
from iacportal.tf.masking.flow.origins import (
    ITEMS,
    PLAIN,
    Origin,
    Secrecy,
    holding,
    keyed,
    leaf,
    union,
)


@dataclass
class Quotes:
    """Where the engine's messages could quote something that is computed from a secret."""

    lines: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))  # By file.
    in_messages: bool = False  # In some condition's `error_message`.


@dataclass(frozen=True)
class BodyReader:
    file: File
    quotes: Quotes

    def body(self, block: Block, scope: Scope) -> Origin:
        parts = [
            self.json_member(each.name, each.value, scope, each)
            if self.file.is_json and block.type != "locals"
            else holding({each.name: self.attribute(each, scope)})
            for each in block.attributes
        ]
        for inner in block.blocks:
            if inner.type == "dynamic" and inner.labels:
                parts.append(self.dynamic(inner, scope))
            else:
                parts.append(holding({inner.type: holding({ITEMS: self.body(inner, scope)})}))
        origin = union(parts)
        if origin.members.get("error_message", PLAIN).peak >= Secrecy.COMPUTED:
            self.quotes.in_messages = True
        return origin

    def dynamic(self, block: Block, scope: Scope) -> Origin:
        settings = {each.name: each for each in block.attributes}
        name = settings["iterator"].source if "iterator" in settings else block.labels[0]
        over = self.attribute(settings["for_each"], scope) if "for_each" in settings else PLAIN
        inner = scope.binding({name: iterator_over(over)})
        content = union(self.body(each, inner) for each in block.blocks)
        return holding({block.labels[0]: holding({ITEMS: content})})

    def attribute(self, attribute: Attribute, scope: Scope) -> Origin:
        if self.file.is_json:
            origin = self.json(attribute.value, scope)
        elif isinstance(attribute.value, str | int):
            return leaf(literals=[str(attribute.value)])
        else:
            origin = origin_of(attribute.source, scope)
        return self.noted(attribute, origin)

    def noted(self, attribute: Attribute, origin: Origin) -> Origin:
        if origin.peak >= Secrecy.COMPUTED:
            # JSON keeps no ends of values, so there the whole file counts.
            first, text = (
                (1, self.file.text) if self.file.is_json else (attribute.line, attribute.source)
            )
            lines = range(first, first + text.count("\n") + 1)
            self.quotes.lines[self.file.path].update(lines)
        return origin

    def json(self, value: Json, scope: Scope) -> Origin:
        if isinstance(value, dict):
            return union(self.json_member(key, item, scope) for key, item in value.items())
        if isinstance(value, list):
            return holding({ITEMS: union(self.json(item, scope) for item in value)})
        return PLAIN if value is None else origin_of_template(str(value), scope)

    def json_member(
        self, key: str, value: Json, scope: Scope, attribute: Attribute | None = None
    ) -> Origin:
        """JSON syntax does not tell a block from an object, so `dynamic` may be either."""
        origin = self.json(value, scope)
        if "{" in key:
            origin = keyed(origin_of_template(key, scope), origin)
        else:
            origin = holding({key: origin})
        for blocks in _objects(value) if key == "dynamic" else ():
            for label, block in ((k, each) for k, v in blocks.items() for each in _objects(v)):
                iterator = iterator_over(self.json(block.get("for_each"), scope))
                inner = scope.binding({str(block.get("iterator", label)): iterator})
                content = self.json(block.get("content"), inner).item()
                origin = union([origin, holding({label: holding({ITEMS: content})})])
        if key == "error_message" and origin.peak >= Secrecy.COMPUTED:
            self.quotes.in_messages = True
        return self.noted(attribute, origin) if attribute else origin


def _objects(value: Json) -> list[dict[str, Json]]:
    return [each for each in (value if isinstance(value, list) else [value]) if type(each) is dict]


def iterator_over(over: Origin) -> Origin:
    return holding({"key": over.key(), "value": over.element()})
