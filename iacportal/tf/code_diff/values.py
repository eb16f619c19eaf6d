"""A file of values, such as a var file, line for line with nothing but its names."""

import re
from collections import defaultdict

from iacportal.tf.language.configfile import read_var_file
from iacportal.tf.language.hcl import Source
from iacportal.tf.masking.scrubber import HIDDEN

# Not a line of base64 with its padding.
_NAME = re.compile(r"(?:export +)?[A-Za-z_][\w.-]{0,100}(?: *= *(?=[^=\s])|:(?: |$))")
_BRACKETS = re.compile(r"[\s\[\]{}(),]*")
_OPENING = re.compile(r"""<<-?(\w+)|^[^"'#]*(["'])(?!.*\2)""")


def names_only(text: str) -> list[str]:
    names = _json_names(text) or _hcl_names(text) or _other_names(text)
    return [
        names.get(number) or (line if _BRACKETS.fullmatch(line) else _hidden(line))
        for number, line in enumerate(text.split("\n"), start=1)
    ]


def _hidden(line: str) -> str:
    return ("  " if line[0].isspace() else "") + ("# " if line[0] == "#" else "") + HIDDEN


def _json_names(text: str) -> dict[int, str]:
    by_line = defaultdict(list)
    for each in read_var_file(".json", text.encode()):
        by_line[each.line].append(f'"{each.name}": {HIDDEN}')
    return {line: f"  {', '.join(names)}" for line, names in by_line.items()}


def _hcl_names(text: str) -> dict[int, str]:
    source = Source(text)
    attributes = source.body.attributes if source.error_line is None else []
    return {each.line: f"{each.name} = {HIDDEN}" for each in attributes}


def _other_names(text: str) -> dict[int, str]:
    """Of a `.env` file, YAML or broken HCL. Inside a value, what looks like a name is none."""
    names, closing = {}, ""
    for number, line in enumerate(text.split("\n"), start=1):
        if was_open := bool(closing):
            closing = "" if closing in line else closing
        elif name := _NAME.match(line):
            names[number] = name[0] + (HIDDEN if line[name.end() :] else "")
        if not was_open and (opening := _OPENING.search(line)):
            closing = opening[1] or opening[2]
    return names
