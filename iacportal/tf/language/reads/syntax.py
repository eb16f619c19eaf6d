"""An HCL expression, reduced to the forms through which a path can pass."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from tree_sitter import Node, Parser

from iacportal.tf.formats.jsontext import Json
from iacportal.tf.language.hcl import LANGUAGE, parts_of

Form = Literal[
    "text", "template", "name", "index", "call", "list", "object", "choice", "loop", "other"
]

_WRAPPERS = {"literal_value", "collection_value", "template_expr", "template_directive", "for_expr"}
_TEMPLATES = {"string_lit", "quoted_template", "heredoc_template", "template_if", "template_for"}
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\(.)")
# The text of an "other" expression in which a file may be opened unseen.
UNFOLLOWED = "unfollowed"

_END = "END_OF_THE_TEMPLATE"


class Expression(Struct, frozen=True):
    form: Form
    # A literal, a name, a function's name, or a loop's variables with spaces between them.
    text: str = ""
    parts: tuple["Expression", ...] = ()


@lru_cache(maxsize=20_000)
def parse(source: str) -> Expression:
    """What cannot be parsed counts as text, in which paths are still found."""
    root = Parser(LANGUAGE).parse(f"value = {source}\n".encode(errors="replace")).root_node
    if root.has_error:
        return Expression("other", UNFOLLOWED, (Expression("text", source),))
    return _expression(parts_of(parts_of(parts_of(root)[0])[0])[-1])


def parse_template(text: str) -> Expression:
    if "${" not in text and "%{" not in text:
        return Expression("text", text)
    return parse(f"<<{_END}\n{text}\n{_END}")


def parse_json(value: Json) -> Expression:
    """In a configuration written as JSON, each string is a template."""
    if isinstance(value, dict):
        parts = (parse_json(each) for pair in value.items() for each in pair)
        return Expression("object", parts=tuple(parts))
    if isinstance(value, list):
        return Expression("list", parts=tuple(map(parse_json, value)))
    return parse_template(value) if isinstance(value, str) else Expression("text", str(value))


def _expression(node: Node) -> Expression:
    children = parts_of(node)
    match node.type:
        case "expression":
            first, *steps = children
            found = _expression(first)
            for step in steps:
                found = Expression("index", parts=(found, _key(step)))
                if step.type == "splat":
                    found = Expression("other", parts=(found,))
            return found
        case "variable_expr":
            return Expression("name", _text(node))
        case "numeric_lit" | "bool_lit":
            return Expression("text", _text(node))
        case "function_call":
            if any(each.type == "ellipsis" for each in parts_of(children[-1])):
                may_open = "file" in _text(children[0])
                return Expression("other", UNFOLLOWED if may_open else "", _inside(children[-1]))
            return Expression("call", _text(children[0]), _inside(children[-1]))
        case "tuple":
            return Expression("list", parts=_inside(node))
        case "object":
            pairs = (_inside(each) for each in children if each.type == "object_elem")
            return Expression("object", parts=tuple(p for k, v in pairs for p in (_label(k), v)))
        case "conditional":
            return Expression("choice", parts=_inside(node))
        case "for_tuple_expr" | "for_object_expr":
            return _loop(node)
    if node.type in _TEMPLATES:
        return _template(node)
    if node.type in _WRAPPERS:
        return _expression(children[0])
    return Expression("other", parts=tuple(map(_expression, children)))


def _key(step: Node) -> Expression:
    if step.type == "get_attr":
        return Expression("text", _text(parts_of(step)[0]))
    inside = _inside(parts_of(step)[0]) if step.type == "index" else ()
    return inside[0] if inside else Expression("other")


def _label(key: Expression) -> Expression:
    return Expression("text", key.text) if key.form == "name" else key


def _loop(node: Node) -> Expression:
    """Its parts are the collection, then a list or an object with one member, then any filter."""
    intro = next(each for each in node.children if each.type == "for_intro")
    names = " ".join(_text(each) for each in intro.children if each.type == "identifier")
    result = Expression("list" if node.type == "for_tuple_expr" else "object", parts=_inside(node))
    filters = (
        each for child in node.children if child.type == "for_cond" for each in _inside(child)
    )
    return Expression("loop", names, (*_inside(intro), result, *filters))


def _template(node: Node) -> Expression:
    source, position = node.text or b"", 0
    parts: list[Expression] = []
    for child in parts_of(node):
        if child.type == "template_literal":
            continue
        # Cut from the source, since the grammar leaves white space out of literals.
        literal = source[position : child.start_byte - node.start_byte].decode(errors="replace")
        position = child.end_byte - node.start_byte
        if node.type == "heredoc_template":
            is_edge = child.type == "heredoc_identifier"
            literal = (literal if parts else literal.lstrip()).rstrip(None if is_edge else "")
        else:
            literal = _ESCAPE.sub(_unescape, literal)
        parts += [Expression("text", literal)] if literal else []
        if child.type == "template_interpolation":
            parts += _inside(child)
        elif child.type == "template_directive":
            parts.append(Expression("other", parts=(_expression(child),)))
        elif node.type in ("template_if", "template_for"):
            parts += [Expression("text", " "), *_inside(child), Expression("text", " ")]
    return parts[0] if len(parts) == 1 else Expression("template", parts=tuple(parts))


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else "\n" if match[2] in "nrt" else match[2]


def _inside(node: Node) -> tuple[Expression, ...]:
    return tuple(_expression(each) for each in node.children if each.type == "expression")


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
