"""Programs that the configuration starts, and whether they exist where the engine runs."""

import re
from collections.abc import Iterator

from iacportal.tf.doctor.blocks import Declared, Placed, Setting
from iacportal.tf.doctor.case import Case, Verdict, skipped, warn_of
from iacportal.tf.doctor.shell import UNKNOWN_WORD, programs_of
from iacportal.tf.doctor.tree import Tree
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.language.hcl import Source

_DEFAULT_INTERPRETER = ["/bin/sh", "-c"]
_INTERPOLATION = re.compile(r"(?<!\$)\$\{(?:[^{}]|\{[^{}]*+\})*+\}")
_DIRECTIVE = re.compile(r"(?<!%)%\{[^{}]*+\}")

_Start = tuple[str, Placed, list[str]]  # Who starts it, where, and with which arguments.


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
    return warn_of(
        (place.evidence(f"{owner} runs {name}.") for name, owner, place in used if name in absent),
        clean="Every program that the configuration names is there.",
        found="The configuration runs programs that are missing where the engine runs.",
        fix="Install them there, or do the work with a provider.",
    )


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
