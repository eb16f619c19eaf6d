"""The engine's functions that build paths. Any other is opaque."""

import posixpath
import re
from collections.abc import Callable
from functools import partial

from iacportal.tf.language.reads.paths import words
from iacportal.tf.language.reads.values import UNKNOWN, Value, combine, either, index, opaque, texts

_PASS_ON = {
    *("coalesce", "coalescelist", "compact", "concat", "distinct", "merge", "nonsensitive"),
    *("sensitive", "sort", "tolist", "tomap", "toset", "tostring", "try"),
}
# These give a number or a truth value, whatever text goes in.
_MEASURES = {"can", "contains", "endswith", "length", "startswith", "strcontains"}
_DECODERS = {"csvdecode", "jsondecode", "yamldecode"}
# These give a list whose length is not known, though its members are.
_RESIZING = {"compact", "concat", "distinct", "sort"}
_SPACED_PATH = re.compile(r"(?<![\w./-])\.\.?/[\w./-]+(?: [\w./-]+)+")
_VERB = re.compile(r"%(?:\[(\d{1,3})\])?([-+# 0-9.]*[a-zA-Z%])")


def call(name: str, arguments: list[Value], *, cwd: str) -> Value:
    if name in _RESIZING:
        return either([*arguments, opaque(arguments)])
    if name in _PASS_ON:
        return either(arguments)
    if name in _MEASURES:
        return [UNKNOWN]
    if name in _DECODERS:
        documents = texts(opaque(arguments))
        return opaque([[*words(text), *_SPACED_PATH.findall(text)] for text in documents])
    match name, arguments:
        case "abspath", [_]:
            return combine(partial(_absolute, cwd), arguments)
        case "format", [_, *_]:
            return combine(_format, arguments)
        case "formatlist", [_, *_]:
            return [(combine(_format, arguments),), UNKNOWN]
        case "join", [separator, lists]:
            return either(_join(separator, each) for each in ([option] for option in lists))
        case "lookup", [value, key, *default]:
            return either([index(value, key), *default])
        case "replace", [value, sought, _] if any(t[:1] in "/" and t != "/" for t in texts(sought)):
            return either([combine(_replace, arguments), opaque([value])])
        case "split", [separator, value]:
            cuts = texts(separator)
            return [
                tuple([piece] for piece in text.split(cut or UNKNOWN))
                for text in texts(value)
                for cut in cuts
            ]
    function, count = _OF_TEXTS.get(name, (None, 0))
    return (
        combine(function, arguments) if function and count == len(arguments) else opaque(arguments)
    )


def _absolute(cwd: str, path: str) -> str:
    if path.startswith(UNKNOWN):
        return path
    joined = posixpath.join(cwd, path)
    return joined if UNKNOWN in joined else posixpath.normpath(joined)


def _dirname(path: str) -> str:
    if path.endswith(UNKNOWN):
        return path
    return posixpath.normpath(posixpath.dirname(path))


def _replace(text: str, sought: str, new: str) -> str:
    return text.replace(sought, new, 100) if sought and UNKNOWN not in sought else text


def _join(separator: Value, value: Value) -> Value:
    if isinstance(items := value[0], tuple):
        return combine(lambda between, *parts: between.join(parts), [separator, *items])
    return opaque([value])


def _format(pattern: str, *values: str) -> str:
    position = 0

    def fill(verb: re.Match[str]) -> str:
        nonlocal position
        if verb[2] == "%":
            return "%"
        position = int(verb[1] or position + 1)
        is_plain = verb[2] in ("s", "v", "q", "d") and 0 < position <= len(values)
        return values[position - 1] if is_plain else UNKNOWN

    return _VERB.sub(fill, pattern)


_OF_TEXTS: dict[str, tuple[Callable[..., str], int]] = {
    "basename": (posixpath.basename, 1),
    "chomp": (str.rstrip, 1),
    "dirname": (_dirname, 1),
    "lower": (str.lower, 1),
    "pathexpand": (str, 1),
    "replace": (_replace, 3),
    "trimprefix": (str.removeprefix, 2),
    "trimspace": (str.strip, 1),
    "trimsuffix": (str.removesuffix, 2),
    "upper": (str.upper, 1),
}
