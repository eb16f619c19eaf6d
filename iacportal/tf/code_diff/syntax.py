"""Where a configuration file has its blocks, its commands, and the literals that are secret."""

import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from tree_sitter import Node

from iacportal.tf.code_diff.guesses import looks_secret
from iacportal.tf.doctor.secretive import is_secret_name
from iacportal.tf.formats.jsontext import Json, leaf_texts
from iacportal.tf.language.configfile import read_config_file
from iacportal.tf.language.hcl import Block, Source, parts_of
from iacportal.tf.masking.scrubber import Span

_WORD = re.compile(r"[A-Za-z_][\w-]*+")
_WIDE = re.compile(r"[^\x01-\x7f]")
_JSON_LITERAL = re.compile(r'"(?:[^"\\]|\\.)*+"(?P<key>\s*:)?|-?\d[\d.eE+-]*')
_PREFIXES = {"resource": (), "data": ("data",), "module": ("module",), "output": ("output",)}
_HOOKS = {"before_hook", "after_hook", "error_hook"}
_COMMANDS = {"provisioner", "exec", "run_cmd", *_HOOKS}
_SECRET_BLOCKS = {"backend", "cloud", "encryption"}
# Terragrunt's ways to give the engine a value, and those of a test.
_UNIT_VALUES = {"inputs", "locals", "env_vars", "arguments", "mock_outputs", "config", "variables"}
# They say where a state is, which an approver must see.
_LOCATION = re.compile(
    r"bucket|key|region|(workspace_key_)?prefix|path|dynamodb_table|organization|hostname|(\w+_)?name"
)
# Their arguments are commands and paths, whatever becomes of the result.
_OPEN_CALLS = {"run_cmd", "find_in_parent_folders", "read_terragrunt_config", "file"}


@dataclass(frozen=True)
class Section:
    # A block's address within its module, or what a command belongs to.
    name: str
    first: int
    last: int


@dataclass
class Outline:
    is_readable: bool = True
    blocks: list[Section] = field(default_factory=list)
    commands: list[Section] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    # Whether each is sensitive or ephemeral.
    variables: dict[str, bool] = field(default_factory=dict)

    def add(self, block: Block, last: int) -> None:
        values = block.values()
        if block.type in _PREFIXES:
            name = ".".join([*_PREFIXES[block.type], *block.labels])
            self.blocks.append(section := Section(name, block.line, last))
            if name.startswith("data.external."):
                self.commands.append(section)
            if block.type == "module" and isinstance(source := values.get("source"), str):
                self.sources[name] = source
        elif block.type == "variable":
            self.variables |= dict.fromkeys(block.labels, _is_marked(block))

    def add_command(self, word: str, first: int, last: int) -> None:
        at = bisect_right(self.blocks, first, key=lambda block: block.first) - 1
        owner = self.blocks[at].name if at >= 0 and first <= self.blocks[at].last else ""
        self.commands.append(Section(f"{word} of {owner}" if owner else word, first, last))


def _is_marked(block: Block) -> bool:
    values = block.values()
    return any(values.get(flag, False) is not False for flag in ("sensitive", "ephemeral"))


class JsonSyntax:
    def __init__(self, text: str) -> None:
        self._text, self._file = text, read_config_file(".json", text.encode())
        self.outline = Outline(self._file.is_readable)
        # The reader keeps no ends, so a block reaches to the next.
        end = Block("", [], text.count("\n") + 2)
        for block, following in pairwise([*self._file.blocks, end]):
            last = max(block.line, following.line - 1)
            self.outline.add(block, last)
            if lines := [inner.line for inner in block.blocks if inner.type == "provisioner"]:
                self.outline.add_command("provisioner", min(lines), last)

    def secrets(self, variables: Collection[str]) -> Iterator[tuple[Span, bool]]:
        marked = set(leaf_texts(list(self._marked(variables))))
        for literal in _JSON_LITERAL.finditer(self._text):
            with suppress(ValueError):
                value = json.loads(literal[0], parse_float=str)
                is_quoted = literal[0].startswith('"')
                if str(value) in marked or any(
                    s in str(value) for s in self._file.sensitive_literals
                ):
                    yield (literal.start() + is_quoted, literal.end() - is_quoted), True

    def _marked(self, variables: Collection[str]) -> Iterator[Json]:
        for block in self._file.blocks:
            values = block.values()
            if block.type == "variable" and any(name in variables for name in block.labels):
                yield values.get("default")
            elif block.type == "output" and _is_marked(block):
                yield values.get("value")
            elif block.type == "module":
                yield from (value for name, value in values.items() if name in variables)
            for inner in (each for each in block.blocks if each.type in _SECRET_BLOCKS):
                yield from (
                    v for name, v in inner.values().items() if not _LOCATION.fullmatch(name)
                )


class NativeSyntax:
    def __init__(self, text: str, *, is_unit: bool) -> None:
        self._text, self._is_unit = text, is_unit
        # With one byte for each character, the parser's positions are those of the text.
        self._narrow = _WIDE.sub("x", text)
        source = Source(self._narrow)
        self._root = source.root
        self.outline = Outline(source.error_line is None)
        items = [
            item for body in self._root.children if body.type == "body" for item in body.children
        ]
        self._attributes = [item for item in items if item.type == "attribute"]
        nodes = [item for item in items if item.type == "block"]
        blocks = (source if self._narrow == text else Source(text)).body.blocks
        self._blocks = list(zip(blocks, nodes, strict=False))
        self.outline.is_readable &= len(blocks) == len(nodes)
        for block, node in self._blocks:
            self.outline.add(block, node.end_point[0] + 1)
        for word, node in self._named(_COMMANDS):
            if node.type in ("block", "function_call"):
                self.outline.add_command(word, node.start_point[0] + 1, node.end_point[0] + 1)

    def secrets(self, variables: Collection[str]) -> Iterator[tuple[Span, bool]]:
        """Each with whether it is declared secret, so that its copies are secret too."""
        for node in self._marked(variables):
            yield from ((span, True) for span in self._literals(node))
        for word, node in self._named({*_SECRET_BLOCKS, *(_UNIT_VALUES if self._is_unit else ())}):
            if node.type == "block" or (word in _UNIT_VALUES and node.type == "attribute"):
                spared = self._open_names(word)
                yield from ((span, False) for span in self._literals(node, spared))
        # No configuration has these, so it is a var file under another name.
        for node in () if self._is_unit else self._attributes:
            yield from ((span, False) for span in self._literals(node))
        for name, node in self._named_like_secrets():
            if "(" not in self._of(node).partition('"')[0]:
                spans = self._literals(node)
                yield from (
                    (s, False) for s in spans if looks_secret(name, self._text[s[0] : s[1]])
                )

    def _marked(self, variables: Collection[str]) -> Iterator[Node]:
        yield from (node for _, node in self._named({"sensitive"}) if node.type == "function_call")
        for block, node in self._blocks:
            if block.type == "variable" and any(name in variables for name in block.labels):
                yield from self._settings(node, {"default"})
            elif block.type == "output" and _is_marked(block):
                # What it computes the value from is code like any other.
                yield from self._settings(node, {"value"} if block.values().get("value") else ())
            elif block.type == "module":
                given = {name for name, value in block.values().items() if value is not None}
                yield from self._settings(node, given.intersection(variables))

    def _named_like_secrets(self) -> Iterator[tuple[str, Node]]:
        """Also values of several lines, which a guess by line would miss."""
        names = set(filter(is_secret_name, set(_WORD.findall(self._narrow))))
        for name, node in self._named(names):
            if node.type == "attribute" and parts_of(node)[-1].start_point[0] < node.end_point[0]:
                yield name, node
        for block, node in self._blocks:
            if block.type == "variable" and block.labels and block.labels[0] in names:
                yield from ((block.labels[0], each) for each in self._settings(node, {"default"}))

    def _open_names(self, word: str) -> re.Pattern[str] | None:
        if word != "locals":
            return _LOCATION if word in ("config", "backend", "cloud") else None
        # A local that goes into a command or into the source is code.
        runs = [self._of(node) for _, node in self._named({"source", "execute", "run_cmd"})]
        return re.compile("|".join(re.findall(r"\blocal\.([\w-]+)", " ".join(runs))))

    def _named(self, names: Collection[str]) -> Iterator[tuple[str, Node]]:
        """What each of these names starts. Walking the whole tree would take far longer."""
        pattern = rf"(?<![\w.-])({'|'.join(map(re.escape, names))})(?![\w-])"
        for match in re.finditer(pattern, self._narrow) if names else ():
            node = self._root.descendant_for_byte_range(*match.span())
            parent = node.parent if node and node.type == "identifier" else None
            if parent and parent.start_byte == match.start():
                yield match[0], parent

    def _settings(self, block: Node, names: Collection[str]) -> Iterator[Node]:
        for item in (i for body in block.children if body.type == "body" for i in body.children):
            if item.type == "attribute" and self._of(item.children[0]) in names:
                yield item

    def _literals(self, top: Node, spared: re.Pattern[str] | None = None) -> Iterator[Span]:
        pending = [top]
        while pending:
            node = pending.pop()
            if node.type in ("template_literal", "numeric_lit", "comment"):
                yield node.start_byte, node.end_byte
            elif node.type in ("attribute", "object_elem"):
                if not (spared and spared.fullmatch(self._of(node.children[0]).strip('"'))):
                    pending += node.children[1:]
            elif node.type == "block":
                pending += [each for each in node.children if each.type != "string_lit"]
            elif node.type != "function_call" or self._of(node.children[0]) not in _OPEN_CALLS:
                pending += node.children

    def _of(self, node: Node) -> str:
        return self._text[node.start_byte : node.end_byte]
