"""The few shell commands of which one can tell what they read."""

import re
import shlex
from typing import NamedTuple

from iacportal.tf.language.reads.values import UNKNOWN

_READ_NOTHING = {
    *(":", "echo", "exit", "false", "fi", "mkdir", "printf"),
    *("date", "rm", "set", "sleep", "touch", "true"),
}
_READ_ARGUMENTS = {"cat", "cp", "test", "["}
_KEYWORDS = {"if", "then", "else"}
_WRITES = {">", ">>", ">&"}
_SHELL = re.compile(r"(?:/usr)?(?:/bin/)?(?:ba|da)?sh")
_SHELL_SCRIPT = re.compile(r"#! ?(?:/usr)?/bin/(?:env )?(?:ba|da)?sh\b|(?!#!)")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_MARKS = "();<>|&\n"
# Only the shell can tell what these stand for.
_EXPANDED = re.compile(rf"[{UNKNOWN}$~]")


class ShellReads(NamedTuple):
    files: list[str]
    scripts: list[str]


def is_shell_script(text: str) -> bool:
    return bool(_SHELL_SCRIPT.match(text))


def shell_reads(text: str) -> ShellReads | None:
    """None if it may read anything, as most programs may."""
    text = _COMMENT_LINE.sub("", text).replace("\r", "").strip()
    # The parts of `interpreter = ["bash", "-c"]`.
    if _SHELL.fullmatch(text) or re.fullmatch(r"-\w+", text):
        return ShellReads([], [])
    if "`" in text or "$(" in text or (commands := _commands(text)) is None:
        return None
    found = ShellReads([], [])
    for program, *arguments in commands:
        if program in _READ_ARGUMENTS:
            found.files.extend(arguments)
        elif _SHELL.fullmatch(program) and arguments:
            found.scripts.append(arguments[0])
        elif program not in _READ_NOTHING:
            if "/" not in program:
                return None
            found.scripts.append(program)
    return None if any(map(_EXPANDED.search, (*found.files, *found.scripts))) else found


def _commands(text: str) -> list[list[str]] | None:
    """The words of each. None for what is not followed, such as a subshell or an input."""
    tokens = shlex.shlex(text, posix=True, punctuation_chars=_MARKS)
    tokens.whitespace, tokens.commenters, tokens.whitespace_split = " \t", "", True
    commands: list[list[str]] = [[]]
    try:
        for token in tokens:
            if token in _WRITES or not token or token.strip(_MARKS):
                if commands[-1] or token not in _KEYWORDS:
                    commands[-1].append(token)
            elif token.strip(";|&\n"):
                return None
            else:
                commands.append([])
    except ValueError:
        return None
    return [each for each in commands if each]
