"""One folder's blocks as the engine sees them: with its override files laid over the rest."""

import posixpath
from collections.abc import Iterator, Mapping

from msgspec import Struct

from iacportal.tf.doctor.report import Evidence
from iacportal.tf.formats.jsontext import Json
from iacportal.tf.language.config import is_override
from iacportal.tf.language.configfile import read_config_file
from iacportal.tf.language.hcl import Block

# An override changes single arguments of these. Other nested blocks it replaces whole.
_MERGED_BY_ARGUMENT = {"lifecycle", "required_providers"}


class Placed(Struct):
    file: str
    line: int

    def evidence(self, text: str) -> Evidence:
        return Evidence(text, self.file, self.line)


class Setting(Placed):
    source: str
    value: Json


class Declared(Placed):
    type: str
    labels: list[str]
    settings: dict[str, Setting]
    blocks: list["Declared"]

    @property
    def name(self) -> str:
        return ".".join(self.labels)

    def value(self, name: str) -> Json:
        return self.settings[name].value if name in self.settings else None

    def text(self, name: str) -> str:
        value = self.value(name)
        return value if isinstance(value, str) else ""

    def is_on(self, name: str) -> bool:
        """An expression counts, as somebody has thought about it."""
        return name in self.settings and self.value(name) not in (False, "false")

    def inner(self, kind: str) -> list["Declared"]:
        return [block for block in self.blocks if block.type == kind]


class Code(Struct):
    folder: str
    files: dict[str, bytes]
    blocks: list[Declared] = []
    unreadable: list[str] = []

    def of(self, *kinds: str) -> Iterator[Declared]:
        return (block for block in self.blocks if block.type in kinds)


def read_code(folder: str, files: Mapping[str, bytes | None]) -> Code:
    """`files` are in the engine's order. One that could not be read is None."""
    code = Code(folder, {})
    for name, data in files.items():
        path = posixpath.normpath(posixpath.join(folder, name))
        file = None if data is None else read_config_file(name, data)
        if file is None or not file.is_readable:
            code.unreadable.append(path)
        if file is None or data is None:
            continue
        code.files[name] = data
        for block in (_declared(each, path) for each in file.blocks):
            if is_override(name):
                _override(code.blocks, block)
            else:
                code.blocks.append(block)
    return code


def _declared(block: Block, file: str) -> Declared:
    return Declared(
        file,
        block.line,
        block.type,
        block.labels,
        {each.name: Setting(file, each.line, each.source, each.value) for each in block.attributes},
        [_declared(inner, file) for inner in block.blocks],
    )


def _override(blocks: list[Declared], override: Declared) -> None:
    originals = [
        each
        for each in blocks
        if (each.type, each.labels) == (override.type, override.labels)
        and (each.type != "provider" or each.text("alias") == override.text("alias"))
    ]
    if not originals:
        blocks.append(override)
    replaced = {inner.type for inner in override.blocks} - _MERGED_BY_ARGUMENT
    for original in originals:
        original.settings.update(override.settings)
        original.blocks = [inner for inner in original.blocks if inner.type not in replaced]
        for inner in override.blocks:
            if inner.type in replaced:
                original.blocks.append(inner)
            else:
                _override(original.blocks, inner)
