"""The pieces of a secret that a program may well print alone."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, unquote_plus

from iacportal.tf.formats.jsontext import MAX_EMBEDDED_NESTING, Json, embedded_json

# A piece, with the name that it has inside the secret, if it has one.
Part = tuple[str, str]

_MAX_DEPTH = 4
_LONGEST_LINE = 1000
# The usual form, where Azure's user names have an `@`; an unescaped `/`; and a token by itself.
_URL_PASSWORD = re.compile(
    r"://[^/\s:]*:([^/\s]+)@|://[^/\s:@]*:(?!\d+/)([^\s@]{1,200})@|https?://([\w%-]{16,})@"
)
# Go's MySQL driver, and Oracle's `user/password@host`.
_DSN_PASSWORD = re.compile(r"(?:jdbc:oracle:\w+:[\w.-]+/|[\w.-]+:(?!//))(\S+)@[\w/(]\S*")
_QUERY_VALUE = re.compile(r"[?&]([\w.-]+)=([^&#\s]+)")
_QUOTED = r""""(?:[^"]|"")*+"|'(?:[^'\\]|''|\\.)*+'|\{(?:[^}]|\}\})*+\}"""
# As in ODBC, JDBC and Azure; in libpq; and in Redis's client for .NET.
_SETTINGS = {
    separator: re.compile(
        rf"(?:^|{separator})\s?(\w[\w{gap}.-]{{0,60}}?)\s?=\s?({_QUOTED}|[^{separator}\n]+)"
    )
    for separator, gap in ((";", " "), (" ", ""), (",", ""))
}
# Settings that say where to connect. Hiding these would hide hosts and databases everywhere.
_LOCATION = re.compile(
    r"host(name|addr)?|server|addr(ess)?|data ?source|port|db(name)?|database(name)?"
    r"|initial catalog|user( ?(id|name))?|uid|accountname|driver|provider|region"
    r"|.*(endpoints?|protocol|suffix|mode|timeout|keyname|version)",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"""(?:export |- )?["']?([\w.-]+)["']?\s*[=:]\s*["']?(?!//)(.+?)["',]*""")
_YAML_ENTRY = re.compile(r"""^\s*+(?:- |[{\[]|["']?[\w ./-]+["']?:(?:\s|$))""", re.MULTILINE)


def parts_of(value: str, depth: int = 0) -> Iterator[Part]:
    for name, part in set(_outer_parts(value)):
        yield name, part
        if name and part != value.strip() and depth < _MAX_DEPTH:
            yield from parts_of(part, depth + 1)


def _outer_parts(value: str) -> Iterator[Part]:
    value = value.strip()
    yield "", value
    if (document := embedded_json(value)) is not None:
        yield from _json_values("value", document)
        return
    for password in map("".join, _URL_PASSWORD.findall(value)):
        yield from (("password", password), ("password", unquote(password)))
    if _YAML_ENTRY.search(value):
        yield from _yaml_values(value)
    if "\n" not in value:
        yield from _connection_values(value)
        return
    for line in map(str.strip, value.splitlines()):
        yield "", line
        if ";" in line:
            yield from _connection_values(line)
        if len(line) < _LONGEST_LINE and (assigned := _ASSIGNMENT.fullmatch(line)):
            yield assigned[1], assigned[2]


def _json_values(name: str, value: Json) -> Iterator[Part]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _json_values(key or name, item)
    elif isinstance(value, list):
        for item in value:
            yield from _json_values(name, item)
    elif value is not None and not isinstance(value, bool):
        yield name, str(value)


def _yaml_values(text: str) -> Iterator[Part]:
    """From the parser's events, which expand no alias and reach as far as the text is valid."""
    import yaml

    # For each open collection: whether it is a mapping, the nodes that it has, and its last key.
    open_ones: list[list[Any]] = [[False, 0, "value"]]
    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionEndEvent):
                open_ones.pop()
            elif isinstance(event, yaml.NodeEvent):
                parent = open_ones[-1]
                is_key = parent[0] and parent[1] % 2 == 0
                parent[1] += 1
                if isinstance(event, yaml.CollectionStartEvent):
                    open_ones.append([isinstance(event, yaml.MappingStartEvent), 0, parent[2]])
                elif isinstance(event, yaml.ScalarEvent) and is_key:
                    parent[2] = event.value or "value"
                elif isinstance(event, yaml.ScalarEvent):
                    yield parent[2], event.value
                if len(open_ones) > MAX_EMBEDDED_NESTING:
                    return


def _connection_values(text: str) -> Iterator[Part]:
    if len(text) < _LONGEST_LINE and (dsn := _DSN_PASSWORD.fullmatch(text)):
        yield "password", dsn[1]
    if "=" not in text:
        return
    query = _QUERY_VALUE.findall(text)
    found = [*query, *((name, unquote_plus(value)) for name, value in query)]
    for separator, setting in _SETTINGS.items():
        if separator in text or separator == ";":
            found += [(name, _unquoted(value.strip())) for name, value in setting.findall(text)]
    yield from ((name, value) for name, value in found if not _LOCATION.fullmatch(name))


def _unquoted(value: str) -> str:
    if not re.fullmatch(_QUOTED, value):
        return value
    inner = value[1:-1].replace(value[-1] * 2, value[-1])
    return re.sub(r"\\(.)", r"\1", inner) if value[0] == "'" else inner
