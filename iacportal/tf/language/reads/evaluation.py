"""What an expression may come to. Each file that it opens on the way is noted."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from iacportal.tf.language.reads import functions, values
from iacportal.tf.language.reads.opening import open_text
from iacportal.tf.language.reads.paths import NamedPaths
from iacportal.tf.language.reads.syntax import UNFOLLOWED, Expression, parse_template
from iacportal.tf.language.reads.values import TOP, UNKNOWN, Value, either, opaque, texts

OPENS_A_FILE = re.compile(r"file(base64|exists|md5|(base64)?sha\d+)?|templatefile")


@dataclass(frozen=True)
class Scope:
    paths: NamedPaths
    # What a reference such as ("var", "size") may be. None if it takes more steps to say.
    look_up: Callable[[tuple[str, ...]], Value | None]
    # The variables of loops and templates, and `each`.
    bound: Mapping[str, Value] = field(default_factory=dict)

    def binding(self, names: Mapping[str, Value]) -> "Scope":
        return replace(self, bound={**self.bound, **names})

    def evaluate(self, expression: Expression) -> Value:
        if expression.form == "text":
            return [expression.text]
        if expression.form == "name":
            return self.bound.get(expression.text, [UNKNOWN])
        if expression.form == "loop":
            return self._loop(expression)
        reference = _reference(expression)
        if reference and reference[0] not in self.bound and (found := self.look_up(reference)):
            return found
        parts = [self.evaluate(part) for part in expression.parts]
        match expression.form:
            case "template":
                return values.combine(lambda *pieces: "".join(pieces), parts)
            case "index":
                return values.index(*parts)
            case "list":
                return [tuple(parts)]
            case "object":
                members: dict[str, Value] = {}
                for key, value in zip(parts[::2], parts[1::2], strict=True):
                    for name in texts(key):
                        members[name] = either([members.get(name, []), value])
                return [members]
            case "choice":
                return either(parts[1:])
            case "call":
                return self.call(expression.text, parts)
        if expression.text == UNFOLLOWED:
            self.paths.open(".")
        return opaque(parts)

    def _loop(self, loop: Expression) -> Value:
        collection, result, *filters = loop.parts
        over = self.evaluate(collection)
        *key, member = loop.text.split()
        inner = self.binding({member: values.members(over)} | dict.fromkeys(key, values.keys(over)))
        for each in filters:
            inner.evaluate(each)
        found = inner.evaluate(result)
        # A list's length is not known, so it is opaque to `join`.
        return either([found, opaque([found])]) if result.form == "list" else found

    def call(self, name: str, arguments: list[Value]) -> Value:
        name = name.removeprefix("core::")
        if name == "templatestring":
            self.paths.open(".")
        elif "::" in name:
            for text in texts(either(arguments)):
                open_text(self.paths, text)
        if name == "fileset" and len(arguments) == 2:
            self._open(values.combine(posixpath.join, arguments))
            return [(values.combine(lambda pattern: pattern.replace("*", UNKNOWN), arguments[1:]),)]
        if not (arguments and OPENS_A_FILE.fullmatch(name)):
            return functions.call(name, arguments, cwd=f"{TOP}/{self.paths.root}")
        opened = self._open(arguments[0])
        if name not in ("file", "templatefile"):
            return [UNKNOWN]
        contents = [text for path in opened for text in self.paths.contents(path).values()]
        if name == "file":
            return opaque([[*contents]])
        if not contents:
            # The template could open any file.
            self.paths.open(".")
        given = either(arguments[1:])
        names = {n: values.index(given, [n]) for each in given if type(each) is dict for n in each}
        inside = replace(self, bound=names, look_up=lambda reference: None)
        rendered = [inside.evaluate(parse_template(text)) for text in contents]
        # A template that could not be read may still pass on a path that it was given.
        return opaque(rendered if contents and UNKNOWN not in given else [*rendered, given])

    def _open(self, value: Value) -> list[str]:
        root = self.paths.root
        paths = [p for text in texts(value) for p in self.paths.meanings(text, root, guess=True)]
        for path in paths:
            self.paths.add(path)
        for text in texts(value):
            if text.startswith(UNKNOWN):
                self.paths.open(text)
        return paths


def _reference(expression: Expression) -> tuple[str, ...]:
    """("a", "b", "c") for `a.b.c`. Empty for anything else."""
    if expression.form == "name":
        return (expression.text,)
    if expression.form == "index" and expression.parts[1].form == "text":
        before = _reference(expression.parts[0])
        return (*before, expression.parts[1].text) if before else ()
    return ()
