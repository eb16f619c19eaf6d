"""Secrets that nothing declares, by their shape or their name. Never the only guard.

A guess hides one value, and nothing that a shell would run, so a command stays readable.
"""

import re
from collections.abc import Iterator

from iacportal.tf.doctor.secretive import is_secret_name, secret_spans, secrets_in
from iacportal.tf.masking.scrubber import Span
from iacportal.tf.masking.secret_guess import name_looks_secret, value_looks_secret

_SETTING = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{1,100}+)
    (?:\\?["']?(?P<sign>[ \t]*+[=:][ \t]*+)|(?<=\w)[ \t](?<=(?:word|oken|cret|-key)[ \t]))
    (?=\\?"(?P<double>(?:[^"\\\n]|\\[^"\n]){1,5000}+)\\?"|'(?P<single>[^'\n]{1,5000}+)'
        |(?P<bare>(?:[^\s"'\\;&|,<>(){}\[\]=:]{1,5000}+[=:]{0,2}+){1,9}+)(?![(\[]))""",
    re.VERBOSE,
)
_COMPUTED = re.compile(r"^\$|\$[({]|%\{|`|\{\{")
_REFERENCE = re.compile(r"(var|local|each|self|data|module|dependency|[a-z]+_\w+)\.[\w.-]+")
_TOKEN = re.compile(r"(?![0-9a-f]+$)[\w+/.~-]{20,}={0,2}")
_KEY_BODY = re.compile(
    r"PRIVATE KEY(?: BLOCK)?-----((?:(?:\s|\\[nr]|[#\"',])*+"
    r"(?:[A-Za-z0-9+/=]{16,}+|[\w-]+: [\w,-]+|[A-Za-z0-9+/=]++(?=(?:\s|\\[nr])*+-----END)))+)"
)
_BEARER = re.compile(r"\b(?:Bearer|Basic) ((?=[a-zA-Z]*[\d._-])[\w.~+/-]{8,}+=*)")
_YAML_BLOCK = re.compile(r"^( *+)([\w.-]+): *[|>][+-]?\n((?:\1 .*\n?)+)", re.MULTILINE)


def guessed_spans(text: str, *, is_hcl: bool) -> Iterator[Span]:
    for pattern in (_KEY_BODY, _BEARER):
        yield from (match.span(1) for match in pattern.finditer(text))
    yield from (each.span(3) for each in _YAML_BLOCK.finditer(text) if is_secret_name(each[2]))
    for start, end in secret_spans(text):
        # That pattern takes all up to the next dash for a key.
        if not (text.startswith("-----", start) or _COMPUTED.search(text[start:end])):
            yield start, end
    label = ""
    for setting in _SETTING.finditer(text):
        group = setting.lastgroup or "bare"
        name, value = setting["name"], setting[group]
        # As in a list of environment variables.
        name, label = label if name == "value" else name, value if name == "name" else ""
        is_prose = setting["sign"] is None and not name.startswith("-")
        is_code = group == "bare" and (
            _REFERENCE.fullmatch(value) or (is_hcl and value.isalpha() and setting["sign"] != "=")
        )
        if not (is_prose or is_code) and looks_secret(name.lstrip("-"), value):
            yield setting.span(group)


def looks_secret(name: str, value: str) -> bool:
    if _COMPUTED.search(value):
        return False
    if is_secret_name(name):
        return any(secrets_in(name, value))
    is_word = len(value) >= 8 and " " not in value and any(map(str.isdigit, value))
    is_random = _TOKEN.fullmatch(value) and value_looks_secret(name, value)
    return bool(is_random or (is_word and name_looks_secret(name, value)))
