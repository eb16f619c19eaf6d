"""HCL's native syntax as blocks, attributes and literal values. The engine judges validity."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property

import tree_sitter_hcl
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from iacportal.tf.formats.jsontext import MAX_NESTING, Json, embedded_json, leaf_texts

MAX_BYTES = 5 * 1024 * 1024

LANGUAGE = Language(tree_sitter_hcl.language())
_EXPONENT = re.compile(rb"(?<![\w.\\])\d+[eE][+-]?\d+\b")
_NUMBER = re.compile(r"-?\d{1,1000}(\.\d+)?([eE][+-]?\d{1,6})?")
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|\$\$\{|%%\{")
_ESCAPED = {
    "\\n": "\n",
    "\\r": "\r",
    "\\t": "\t",
    '\\"': '"',
    "\\\\": "\\",
    "$${": "${",
    "%%{": "%{",
}
_KEYWORDS = {"true": True, "false": False, "null": None}
_WRAPPERS = {"expression", "literal_value", "collection_value", "template_expr"}
_QUOTE_BALANCE = {"quoted_template_start": 1, "quoted_template_end": -1}
_STRINGS = {"string_lit", "quoted_template", "heredoc_template"}


class Attribute(Struct, frozen=True):
    name: str
    line: int
    source: str
    value: Json  # None for whatever has to be evaluated, also inside a list or object.


class Block(Struct, frozen=True):
    type: str
    labels: list[str]
    line: int
    attributes: list[Attribute] = []
    blocks: list["Block"] = []

    def values(self) -> dict[str, Json]:
        return {attribute.name: attribute.value for attribute in self.attributes}


class Source:
    """One parsed text. `first_line` is for a text that was cut out of a file."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._data = text.replace("\r\n", "\n").encode() + b"\n"
        self._first_line = first_line
        # The grammar rejects `1e3`. It gets as many zeros; text is always cut from the original.
        parsable = _EXPONENT.sub(lambda number: b"0" * len(number[0]), self._data)
        self.root = Parser(LANGUAGE).parse(parsable).root_node

    @cached_property
    def body(self) -> Block:
        return self._block(self.root, 0)

    @cached_property
    def expression(self) -> Node | None:
        """The value of a text that is one attribute, unless the parser stumbled."""
        bodies = [each for each in self.root.children if each.type == "body"]
        if self.root.has_error or not bodies or len(items := parts_of(bodies[0])) != 1:
            return None
        return parts_of(items[0])[-1] if items[0].type == "attribute" else None

    @cached_property
    def error_line(self) -> int | None:
        """Where the parser first stumbled, if it did."""
        node = self.root
        if not node.has_error:
            # The grammar also takes a lone object for a file.
            stray = next((each for each in node.children if each.type == "object"), None)
            return self._line(stray) if stray else None
        while child := next((each for each in node.children if each.has_error), None):
            node = child
        if node.is_error:
            # An error node starts with whatever was still complete.
            complete = ("attribute", "block", "body", "comment")
            node = next((each for each in node.children if each.type not in complete), node)
        return min([self._line(node), *self._unclosed_quote_lines()])

    def _unclosed_quote_lines(self) -> list[int]:
        """The parser lets a string run on, and so stumbles lines after the real mistake."""
        open_quotes: Counter[int] = Counter()
        pending = [self.root]
        while pending:
            node = pending.pop()
            pending.extend(node.children)
            if node.type in _QUOTE_BALANCE and not node.is_missing:
                open_quotes[self._line(node)] += _QUOTE_BALANCE[node.type]
        return [line for line, count in open_quotes.items() if count > 0]

    def sensitive_literals(self) -> list[str]:
        """The literal text inside every call of `sensitive`."""
        found: list[str] = []
        for match in re.finditer(rb"\bsensitive(?=\s*\()", self._data):
            name = self.root.descendant_for_byte_range(*match.span())
            if name and name.parent and name.parent.type == "function_call":
                found.extend(self._literals_under(name.parent))
        return found

    def _literals_under(self, top: Node) -> Iterator[str]:
        pending = [top]
        while pending:
            node = pending.pop()
            if node.type in _STRINGS and (text := self.string_of(node)) is not None:
                yield text
            elif node.type == "numeric_lit":
                yield self.text_of(node)
            elif node.type == "object_elem":
                pending.extend(node.named_children[-1:])
            elif node.type != "index":
                pending.extend(node.named_children)

    def text_of(self, node: Node) -> str:
        return self._data[node.start_byte : node.end_byte].decode(errors="replace")

    def _line(self, node: Node) -> int:
        return self._first_line + node.start_point[0]

    def _block(self, node: Node, depth: int) -> Block:
        names = [
            self.string_of(each) or "" if each.type == "string_lit" else self.text_of(each)
            for each in node.children
            if each.type in ("identifier", "string_lit")
        ]
        block = Block(names[0] if names else "", names[1:], self._line(node))
        for body in (each for each in node.children if each.type == "body"):
            for item in body.children:
                if item.type == "attribute":
                    name, *_, value = parts_of(item)
                    line, literal = self._line(name), self._value(value, depth)
                    block.attributes.append(
                        Attribute(self.text_of(name), line, self.text_of(value), literal)
                    )
                elif item.type == "block" and depth < MAX_NESTING:
                    block.blocks.append(self._block(item, depth + 1))
        return block

    def _value(self, node: Node, depth: int) -> Json:
        while node.type in _WRAPPERS and len(parts := parts_of(node)) == 1:
            node = parts[0]
        if depth > MAX_NESTING:
            return None
        if node.type in _STRINGS:
            return self.string_of(node)
        if node.type == "tuple":
            items = (each for each in node.children if each.type == "expression")
            return [self._value(item, depth + 1) for item in items]
        if node.type == "object":
            pairs = (parts_of(each) for each in node.children if each.type == "object_elem")
            return {
                str(self._value(pair[0], depth + 1) or self.text_of(pair[0])): self._value(
                    pair[-1], depth + 1
                )
                for pair in pairs
            }
        text = self.text_of(node)
        if number := _NUMBER.fullmatch(text):
            return Decimal(text) if any(number.groups()) else int(text)
        return _KEYWORDS.get(text)

    def string_of(self, node: Node) -> str | None:
        if any(
            each.type in ("template_interpolation", "template_directive") for each in node.children
        ):
            return None
        text = self.text_of(node).strip()
        if node.type == "heredoc_template":
            return _heredoc(text)
        try:
            return None if "\n" in text else _ESCAPE.sub(_unescape, text[1:-1])
        except (KeyError, ValueError):
            return None


def literal_texts(value: str) -> list[str]:
    """The strings and numbers in a JSON or HCL value. Other text has none."""
    if (document := embedded_json(value)) is not None:
        return list(leaf_texts(document))
    if not value.lstrip().startswith(("{", "[", '"', "<<")) or len(value) > MAX_BYTES:
        return []
    attributes = Source(f"value = {value.strip()}").body.attributes
    return list(leaf_texts([attribute.value for attribute in attributes]))


def parts_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _unescape(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) > 3:
        # Encoding rejects half of a surrogate pair, as the engine does.
        return chr(int(escape[2:], 16)).encode().decode()
    return _ESCAPED[escape]


def _heredoc(text: str) -> str:
    opening, *lines = text.split("\n")[:-1] or [""]
    if opening.startswith("<<-"):
        indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
        lines = [line[indent:] if line.strip() else line for line in lines]
    return "".join(f"{line}\n" for line in lines).replace("$${", "${").replace("%%{", "%{")
