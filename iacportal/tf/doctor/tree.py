"""The root module and every module below it whose files are at hand."""

import posixpath
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from iacportal.tf.doctor import sources
from iacportal.tf.doctor.blocks import Code, Declared, read_code
from iacportal.tf.doctor.facts import Facts, InstalledModule
from iacportal.tf.doctor.outputs import installed_modules
from iacportal.tf.formats.modules_record import MODULES_FILE
from iacportal.tf.language.config import config_names, read_module
from iacportal.tf.language.configfile import read_var_file
from iacportal.tf.language.hcl import MAX_BYTES
from iacportal.tf.language.varfiles import auto_var_files

MAX_MODULES = 2000
MAX_DEPTH = 30


class Call(Struct):
    path: tuple[str, ...]  # The names of the calls that lead here.
    block: Declared
    code: Code | None
    version: str  # The installed one.
    is_own: bool  # The call, not the module, is written in this repository.

    @property
    def address(self) -> str:
        return ".".join(f"module.{name}" for name in self.path)

    @property
    def source(self) -> str:
        return self.block.text("source")


class Tree:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._engine = (facts.engine and facts.engine.name) or "tofu"
        self._installed = (
            installed_modules(facts.folder.read(MODULES_FILE) or b"")
            if facts.installed_modules is None
            else facts.installed_modules
        )
        self._folders: dict[str, Code] = {}
        self.root = self._code(".")
        self.root_module = read_module(self.root.files)
        self.calls: list[Call] = []
        self.is_cut_short = False
        self._descend([self.root], (), is_own=True)

    @property
    def all_code(self) -> list[Code]:
        return list(self._folders.values())

    @cached_property
    def own_code(self) -> list[Code]:
        """The root module and its local modules: what the reader of a report can change."""
        local = (each for each in self.calls if sources.kind_of(each.source) == "local")
        codes = [self.root, *(each.code for each in local if each.is_own and each.code)]
        return list({code.folder: code for code in codes}.values())

    def own(self, *kinds: str) -> Iterator[Declared]:
        return (block for code in self.own_code for block in code.of(*kinds))

    def everywhere(self, *kinds: str) -> Iterator[Declared]:
        return (block for code in self.all_code for block in code.of(*kinds))

    @cached_property
    def variables_without_value(self) -> list[str]:
        folder = self._facts.folder
        given = set(self._facts.variables_set)
        for name in (*auto_var_files(folder.names(".")), *self._facts.var_files):
            given.update(each.name for each in read_var_file(name, folder.read(name) or b""))
        declared = self.root_module.variables.values()
        return [each.name for each in declared if not each.has_default and each.name not in given]

    def _code(self, folder: str) -> Code:
        if folder not in self._folders:
            files: dict[str, bytes | None] = {}
            for name in config_names(self._facts.folder.names(folder), self._engine):
                path = posixpath.normpath(posixpath.join(folder, name))
                if path not in self._facts.generated_files:
                    data = self._facts.folder.read(path)
                    files[name] = data if len(data or b"") <= MAX_BYTES else None
            self._folders[folder] = read_code(folder, files)
        return self._folders[folder]

    def _descend(self, callers: list[Code], above: tuple[str, ...], *, is_own: bool) -> None:
        for block in callers[-1].of("module"):
            if len(self.calls) >= MAX_MODULES or len(above) >= MAX_DEPTH:
                self.is_cut_short = True
                return
            path, source = (*above, block.name), block.text("source")
            is_local = sources.kind_of(source) == "local"
            found = (
                InstalledModule(posixpath.join(callers[-1].folder, source.replace("\\", "/")))
                if is_local
                else self._installed.get(".".join(path))
            )
            code = self._code(posixpath.normpath(found.folder)) if found else None
            if code and not code.files:
                code = None
            self.calls.append(Call(path, block, code, found.version if found else "", is_own))
            if code and all(code is not caller for caller in callers):
                self._descend([*callers, code], path, is_own=is_own and is_local)
