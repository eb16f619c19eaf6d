"""The origin of one expression, given those of the things that it names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce

from tree_sitter import Node

from iacportal.tf.language.hcl import Source, parts_of
from iacportal.tf.masking.flow.functions import result_of
from iacportal.tf.masking.flow.origins import (
    ITEMS,
    PLAIN,
    Origin,
    Secrecy,
    chosen_by,
    holding,
    keyed,
    leaf,
    union,
)

_STEPS = ("get_attr", "index", "splat")
_NAME = re.compile(r"[^\W\d][\w-]*(?:\.[\w-]+)*")
# How many names make up a reference. A resource has two: its type and its name.
_NAMES_IN = {"data": 3, "ephemeral": 3, "resource": 3}
# Whether a secret is set is no secret.
_UNSET = ("null", '""')


@dataclass(frozen=True)
class Scope:
    # By address within the module: `var.x`, `local.x`, `module.x`, `data.type.x` or `type.x`.
    lookup: Callable[[str], Origin]
    # The text of the template at a path, which is given as the code spells it.
    template: Callable[[str], str | None]
    # Loop variables, `each` and `self`.
    bound: Mapping[str, Origin] = field(default_factory=dict)
    # Inside `nonsensitive`, the author has said that a secret map's keys may be shown.
    shows_keys: bool = False

    def binding(self, names: Mapping[str, Origin]) -> "Scope":
        return replace(self, bound={**self.bound, **names})


def origin_of(text: str, scope: Scope) -> Origin:
    if _NAME.fullmatch(text):
        # Most expressions are a plain reference, which needs no parser.
        origin, length = _named(names := text.split("."), scope)
        return reduce(_attribute, names[length:], origin)
    source = _parsed(text)
    try:
        if source.expression:
            return _Reader(source, scope).read(source.expression)
    except RecursionError:
        pass
    # What cannot be read may compute anything from whatever it names.
    named = (_named(name.split("."), scope)[0] for name in set(_NAME.findall(text)))
    return union(named).flat(Secrecy.CHOSEN)


def origin_of_template(text: str, scope: Scope) -> Origin:
    """For a string in JSON syntax, or a template's file."""
    if "${" not in text and "%{" not in text:
        return leaf(literals=[text])
    if text.startswith("${") and text.endswith("}") and _parsed(text[2:-1]).expression:
        return origin_of(text[2:-1], scope)
    return origin_of(f"<<END_OF_TEMPLATE_\n{text}\nEND_OF_TEMPLATE_", scope)


@lru_cache(maxsize=256)
def _parsed(text: str) -> Source:
    return Source(f"value = {text}")


def _attribute(origin: Origin, name: str) -> Origin:
    return origin.element() if name.isdigit() else origin.member(name)


def _named(names: list[str], scope: Scope) -> tuple[Origin, int]:
    """What a dotted name starts with, and how many of its names that takes."""
    if names[0] in scope.bound:
        return scope.bound[names[0]], 1
    length = _NAMES_IN.get(names[0], 2)
    return scope.lookup(".".join(names[:length]).removeprefix("resource.")), length


class _Reader:
    def __init__(self, source: Source, scope: Scope) -> None:
        self.source, self.scope = source, scope

    def read(self, node: Node) -> Origin:
        parts = parts_of(node)
        match node.type:
            case "expression" | "literal_value" | "collection_value" | "template_expr" | "for_expr":
                return union(self.terms(parts))
            case "numeric_lit" | "template_literal":
                return leaf(literals=[self.source.text_of(node)])
            case "string_lit" | "quoted_template" | "heredoc_template":
                return self.string(node)
            case "template_interpolation":
                return union(self.terms(parts))
            case "template_directive":
                return union(self.terms(parts)).flat()
            case "template_if" | "conditional":
                return chosen_by(self.read(parts[0]), union(self.terms(parts[1:])))
            case "template_for":
                return union(self.looping(parts[0]).terms(parts[1:]))
            case "for_tuple_expr" | "for_object_expr":
                return self.loop(parts)
            case "tuple":
                return holding({ITEMS: union(self.terms(parts))})
            case "object":
                return union(self.entry(each) for each in parts if each.type == "object_elem")
            case "function_call":
                return self.call(self.source.text_of(parts[0]), parts[1:])
            case "binary_operation" if self.asks_whether_set(node):
                return PLAIN
        return union(self.terms(parts)).flat(Secrecy.COMPUTED) if parts else PLAIN

    def terms(self, parts: list[Node]) -> list[Origin]:
        """The grammar puts a term's attributes and indexes beside it, not under it."""
        terms: list[tuple[Node, list[Node]]] = []
        for part in parts:
            if part.type in _STEPS and terms:
                terms[-1][1].append(part)
            else:
                terms.append((part, []))
        return [self.term(first, steps) for first, steps in terms]

    def term(self, first: Node, steps: list[Node]) -> Origin:
        if first.type != "variable_expr":
            return self.stepped(self.read(first), steps)
        names = [self.source.text_of(first), *(self.key(step) or "" for step in steps[:2])]
        origin, length = _named(names, self.scope)
        return self.stepped(origin, steps[length - 1 :])

    def stepped(self, origin: Origin, steps: list[Node]) -> Origin:
        for position, step in enumerate(steps):
            if step.type == "splat":
                rest = [*parts_of(parts_of(step)[0]), *steps[position + 1 :]]
                return holding({ITEMS: self.stepped(origin.item(), rest)})
            if (key := self.key(step)) is not None:
                origin = origin.member(key)
            else:
                origin = chosen_by(union(self.terms(parts_of(step))), origin.element())
        return origin

    def key(self, node: Node) -> str | None:
        """The name that a step or a key spells out. A number may as well be a list's index."""
        while node.type != "string_lit" and len(parts := parts_of(node)) == 1:
            if node.type == "get_attr":
                return self.source.text_of(parts[0])
            node = parts[0]
        key = self.source.string_of(node) if node.type == "string_lit" else None
        return None if key and key.isdigit() else key

    def string(self, node: Node) -> Origin:
        if (text := self.source.string_of(node)) is not None:
            return leaf(literals=[text])
        pieces = [each for each in parts_of(node) if each.type.startswith("template_")]
        origin = union(self.terms(pieces))
        return origin if len(pieces) == 1 else origin.flat()

    def entry(self, node: Node) -> Origin:
        key, *_, value = parts_of(node)
        text = self.source.text_of(key)
        name = text if _NAME.fullmatch(text) and "." not in text else self.key(key)
        if name is None:
            return keyed(self.read(key), self.read(value))
        return holding({name: self.read(value)})

    def looping(self, intro: Node) -> "_Reader":
        """A reader for the loop's body."""
        parts = parts_of(intro)
        names = [self.source.text_of(each) for each in parts if each.type == "identifier"]
        over = union(self.read(each) for each in parts if each.type == "expression")
        bound = dict(zip(reversed(names), (over.element(), over.key()), strict=False))
        return _Reader(self.source, self.scope.binding(bound))

    def loop(self, parts: list[Node]) -> Origin:
        body = self.looping(next(each for each in parts if each.type == "for_intro"))
        *keys, value = (body.read(each) for each in parts if each.type == "expression")
        condition = union(body.read(each) for each in parts if each.type == "for_cond")
        if any(each.type == "ellipsis" for each in parts):
            value = holding({ITEMS: value})
        result = keyed(keys[0], value) if keys else holding({ITEMS: value})
        return chosen_by(condition, result)

    def call(self, name: str, rest: list[Node]) -> Origin:
        name = name.removeprefix("core::")
        given = parts_of(rest[0]) if rest else []
        reader = self
        if name == "nonsensitive":
            reader = _Reader(self.source, replace(self.scope, shows_keys=True))
        arguments = [reader.read(each) for each in given if each.type != "ellipsis"]
        if given and given[-1].type == "ellipsis":
            arguments[-1] = arguments[-1].element()
        match name, arguments:
            case "keys", _ if self.scope.shows_keys:
                return PLAIN
            case "lookup", [values, _, *default] if key := self.key(given[1]):
                return union([values.member(key), *default])
            case "templatefile", [_, values] if rendered := self.rendered(given[0], values):
                return rendered
        return result_of(name, arguments)

    def rendered(self, path: Node, values: Origin) -> Origin | None:
        if (text := self.scope.template(self.source.text_of(path))) is None:
            return None
        bound = {name: values.member(name) for name in set(re.findall(r"[\w-]+", text))}
        # A template sees only what it is given, and one that renders another is not followed.
        return origin_of_template(text, Scope(lambda _: PLAIN, lambda _: None, bound))

    def asks_whether_set(self, node: Node) -> bool:
        sides = (node.children[0], node.children[-1])
        operators = [each.type for each in node.children if not each.is_named]
        return operators in (["=="], ["!="]) and any(
            self.source.text_of(side) in _UNSET for side in sides
        )
