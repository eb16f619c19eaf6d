"""Programs that the configuration starts, and whether they exist where the engine runs."""

import posixpath
import re
from collections.abc import Iterator, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from iacportal.tf.doctor.blocks import Declared, Placed, Setting
from iacportal.tf.doctor.case import Case, Verdict, skipped, warn_of
from iacportal.tf.doctor.tree import Tree
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.language.hcl import Source

_DEFAULT_INTERPRETER = ["/bin/sh", "-c"]
_INTERPOLATION = re.compile(r"(?<!\$)\$\{(?:[^{}]|\{[^{}]*+\})*+\}")
_DIRECTIVE = re.compile(r"(?<!%)%\{[^{}]*+\}")

_Start = tuple[str, Placed, list[str]]  # Who starts it, where, and with which arguments.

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


def missing(case: Case) -> Verdict:
    used = [
        (program, owner, place)
        for owner, place, arguments in _starts(case.tree)
        for program in programs_of(arguments)
    ]
    if not used:
        return Verdict("pass", "The configuration names no program to run.")
    if case.facts.has_program is None:
        return skipped(None, "the programs where the engine runs are not known")
    absent = {name for name in {each[0] for each in used} if not case.facts.has_program(name)}
    install = "Install them there"
    if case.facts.in_portal:
        install = "Have a portal administrator add them to `IACPORTAL_SANDBOX_TOOL_DIRS`"
    return warn_of(
        (place.evidence(f"{owner} runs {name}.") for name, owner, place in used if name in absent),
        clean="Every program that the configuration names is there.",
        found="The configuration runs programs that are missing where the engine runs.",
        fix=f"{install}, or do the work with a provider.",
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


def _starts(tree: Tree) -> Iterator[_Start]:
    for resource in tree.everywhere("resource"):
        for provisioner in resource.inner("provisioner"):
            command = provisioner.settings.get("command")
            if provisioner.name == "local-exec" and command:
                interpreter = _DEFAULT_INTERPRETER
                if "interpreter" in provisioner.settings:
                    interpreter = _words(provisioner.value("interpreter"))
                yield resource.name, command, [*interpreter, _script(command)]
    for data in tree.everywhere("data"):
        if data.labels[:1] == ["external"] and (program := data.settings.get("program")):
            yield f"data.{data.name}", program, _words(program.value)
    for provider in tree.everywhere("provider"):
        for place, program_name in _credential_programs(provider):
            yield f"The provider {provider.name}", place, _words([program_name])


def _credential_programs(block: Declared) -> Iterator[tuple[Placed, Json]]:
    """`exec` is a block or an object, at any depth, depending on the provider and its version."""
    if block.type == "exec" or (block.type, block.name) == ("dynamic", "exec"):
        for body in (block, *block.inner("content")):
            if command := body.settings.get("command"):
                yield command, command.value
    for inner in block.blocks:
        yield from _credential_programs(inner)
    for name, setting in block.settings.items():
        yield from ((setting, each) for each in _exec_commands(name, setting.value))


def _exec_commands(name: str, value: Json) -> Iterator[Json]:
    if isinstance(value, list):
        for item in value:
            yield from _exec_commands(name, item)
    elif isinstance(value, dict):
        if name == "exec":
            yield value.get("command")
        for key, item in value.items():
            yield from _exec_commands(key, item)


def _words(value: Json) -> list[str]:
    items = value if isinstance(value, list) else [None]
    return [item if isinstance(item, str) else UNKNOWN_WORD for item in items]


def _script(command: Setting) -> str:
    """The command, with a word of unknown value for each interpolation."""
    if isinstance(command.value, str) and not command.file.endswith(".json"):
        return command.value
    plain = _DIRECTIVE.sub("", _INTERPOLATION.sub(UNKNOWN_WORD, command.source))
    if command.file.endswith(".json"):
        return plain
    script = Source(f"command = {plain}").body.values().get("command")
    return script if isinstance(script, str) else ""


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
