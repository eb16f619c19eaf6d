"""The programs that a command line starts."""

import posixpath
import re
from collections.abc import Iterator, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

UNKNOWN_WORD = "$UNKNOWN"

_LANGUAGE = Language(tree_sitter_bash.language())
_PROGRAM = re.compile(r"(/[\w.+-]+)+|\w[\w.+-]{0,40}")
_SHELLS = {"sh", "bash", "dash", "ash", "ksh", "zsh"}
_WRAPPERS = {"env", "exec", "nohup", "sudo", "time", "timeout", "xargs"}
_LOOKUPS = {"command", "hash", "type", "which"}
_BUILT_IN = re.compile(
    "alias|bg|break|builtin|cd|command|continue|declare|echo|eval|exec|exit|export|false|getopts"
    "|hash|jobs|kill|let|local|mapfile|popd|printf|pushd|pwd|read|readarray|readonly|return|set"
    "|shift|shopt|source|test|time|trap|true|type|ulimit|umask|unset|wait"
)


def programs_of(arguments: Sequence[str]) -> list[str]:
    """Bare names and absolute paths. A relative path is a file of the repository."""
    if not arguments:
        return []
    program, *rest = arguments
    found = [program] if _PROGRAM.fullmatch(program) else []
    name = posixpath.basename(program)
    if name in _SHELLS and len(rest) > 1 and re.fullmatch(r"-[a-z]*c", rest[-2]):
        found += _script_programs(rest[-1])
    elif name in _WRAPPERS:
        # After an option, the next word may be its value rather than the program.
        wrapped = [each for each in rest[:20] if not re.match(r"\w+=|\d", each)]
        found += programs_of(wrapped)
    return found


def _script_programs(script: str) -> list[str]:
    found: list[str] = []
    provided: set[str] = set()
    root = Parser(_LANGUAGE).parse(script.encode(errors="replace")).root_node
    for node in _descendants(root):
        words = [_word(each) for each in node.children_by_field_name("name")]
        words += [_word(each) for each in node.children_by_field_name("argument")]
        if node.type == "function_definition":
            provided.update(words)
        elif node.type == "command" and words and words[0] in _LOOKUPS:
            provided.update(words)  # A script that looks for a program copes without it.
        elif node.type == "command":
            found += programs_of(words)
    return [each for each in found if each not in provided and not _BUILT_IN.fullmatch(each)]


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if not node.is_error:
            pending.extend(reversed(node.named_children))


def _word(node: Node) -> str:
    text = (node.text or b"").decode(errors="replace")
    return text[1:-1] if text[:1] in ("'", '"') and text[0] == text[-1] else text
