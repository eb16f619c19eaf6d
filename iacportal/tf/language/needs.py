"""The providers and modules that `init` will install, from the code, the state and its records."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from msgspec import Struct

from iacportal.tf.formats.modules_record import (
    LOCAL_PREFIXES,
    MODULES_FILE,
    ModuleRecord,
    module_address,
    module_records,
)
from iacportal.tf.formats.state import State
from iacportal.tf.language.config import config_names
from iacportal.tf.language.configfile import read_config_file
from iacportal.tf.language.hcl import MAX_BYTES, Block
from iacportal.tf.language.provider_uses import BUILT_IN, provider_uses
from iacportal.tools.lockfile import LOCK_FILE, parse_locks
from iacportal.tools.requirement import is_address, normalised_constraints
from iacportal.tools.seeds import REGISTRY_HOSTS

MAX_FOLDERS = 2000

_TEST_FOLDERS = (".", "tests")
_TEST_NAME = re.compile(r"[^.].*\.(tf|tofu)test\.(hcl|json)")


class Files(Protocol):
    """From the root module's folder. What is missing or out of bounds has no names or content."""

    def names(self, folder: str) -> list[str]: ...

    def read(self, file: str) -> bytes | None: ...


class ProviderNeed(Struct, frozen=True):
    address: str  # HOST/NAMESPACE/NAME
    constraints: str = ""
    place: str = ""  # "modules/a/main.tf:3"; empty where only the state or a record names it.


class ModuleNeed(Struct, frozen=True):
    address: str  # "module.a.module.b"
    source: str  # Empty for an expression that the engine has not worked out yet.
    place: str = ""


class Needs(Struct, frozen=True):
    """Neither the built-in provider nor a module that is named by a relative path is listed."""

    providers: list[ProviderNeed] = []
    modules: list[ModuleNeed] = []
    # Files and folders from which something may be missing.
    unreadable: list[str] = []
    # Providers that only some engines install, such as those of test files.
    optional: list[ProviderNeed] = []


def code_needs(files: Files, engine: str) -> Needs:
    """Of the root module, its local modules, and the modules that `init` has installed so far."""
    return _Walk(files, engine).needs()


def state_needs(state: State, engine: str, code: Needs) -> list[ProviderNeed]:
    """The providers that a state has resources of, and the code no longer asks for."""
    known = {each.address for each in code.providers}
    addresses = {each.provider_source for each in state.resources} - known
    if engine == "tofu":
        # It looks for Terraform's public providers in its own registry.
        theirs, ours = (f"{REGISTRY_HOSTS[name]}/" for name in ("terraform", "tofu"))
        addresses = {ours + a[len(theirs) :] if a.startswith(theirs) else a for a in addresses}
    return [ProviderNeed(each) for each in sorted(addresses - known) if _is_installable(each)]


def installed_needs(files: Files) -> Needs:
    """After an `init` that succeeded, by the engine's own records."""
    return Needs(
        providers=[ProviderNeed(each) for each in parse_locks(files.read(LOCK_FILE) or b"")],
        modules=[
            ModuleNeed(each.address, each.source)
            for each in module_records(files.read(MODULES_FILE))
            if each.is_downloaded
        ],
    )


class _Call(Struct):
    key: str  # As in `modules.json`.
    source: str
    place: str


class _Walk:
    def __init__(self, files: Files, engine: str) -> None:
        self._files, self._engine = files, engine
        self._records = {each.key: each for each in module_records(files.read(MODULES_FILE))}
        self._seen: set[str] = set()
        self._providers: dict[bool, dict[str, list[ProviderNeed]]] = {True: {}, False: {}}
        self._modules: dict[str, ModuleNeed] = {}
        self._unreadable: list[str] = []

    def needs(self) -> Needs:
        tests = self._read(
            posixpath.normpath(posixpath.join(folder, name))
            for folder in _TEST_FOLDERS
            for name in self._files.names(folder)
            if _TEST_NAME.fullmatch(name)
        )
        self._descend(".", "", tests=tests)
        # These include a module whose source is an expression, and those that tests call.
        for record in self._records.values():
            self._descend(record.dir, record.key)
            self._note(_Call(record.key, record.source, ""))
        for call in _test_calls(tests):
            if folder := self._note(call, "."):
                self._descend(folder, call.key, is_certain=False)
        certain, optional = self._providers[True], self._providers[False]
        return Needs(
            providers=[_joined(uses) for uses in certain.values()],
            modules=list(self._modules.values()),
            unreadable=self._unreadable,
            optional=[_joined([*uses, *certain.get(a, ())]) for a, uses in optional.items()],
        )

    def _descend(
        self, top: str, key: str, *, tests: Mapping[str, list[Block]] = {}, is_certain: bool = True
    ) -> None:
        pending = [(posixpath.normpath(top), key)]
        while pending:
            folder, key = pending.pop()
            if folder in self._seen:
                continue
            self._seen.add(folder)
            # A link to a folder above itself gives that folder endless names.
            names = self._files.names(folder) if len(self._seen) <= MAX_FOLDERS else []
            if not names:
                self._unreadable.append(folder)
            loaded = config_names(names, self._engine)
            code = self._read(posixpath.normpath(posixpath.join(folder, n)) for n in loaded)
            for use in provider_uses(code, {} if key else tests):
                if _is_installable(address := _address(use.source, self._engine)):
                    need = ProviderNeed(address, use.constraint, f"{use.file}:{use.line}")
                    found = self._providers[is_certain and use.is_certain]
                    found.setdefault(address, []).append(need)
            for call in _calls(code, key):
                if below := self._note(call, folder):
                    pending.append((below, call.key))

    def _note(self, call: _Call, caller: str = ".") -> str:
        """List the call unless it is local. Returns its module's folder, if that is at hand."""
        record = self._records.get(call.key, ModuleRecord(call.key, ""))
        source = call.source or record.source
        if source.startswith(LOCAL_PREFIXES):
            return posixpath.normpath(posixpath.join(caller, source.replace("\\", "/")))
        if call.key:
            need = ModuleNeed(module_address(call.key), source, call.place)
            self._modules.setdefault(call.key, need)
        return record.dir and posixpath.normpath(record.dir)

    def _read(self, paths: Iterable[str]) -> dict[str, list[Block]]:
        found = {}
        for path in paths:
            data = self._files.read(path)
            if data is None and self._files.names(path):
                continue  # A folder, which the engine passes over whatever its name.
            file = None if data is None or len(data) > MAX_BYTES else read_config_file(path, data)
            if file is None or not file.is_readable:
                self._unreadable.append(path)
            found[path] = file.blocks if file else []
        return found


def _calls(code: Mapping[str, list[Block]], above: str) -> Iterable[_Call]:
    """An override file comes later, so its source wins."""
    calls = {}
    for file, blocks in code.items():
        for block in blocks:
            if block.type == "module" and block.labels and "source" in block.values():
                key = f"{above}.{block.labels[0]}" if above else block.labels[0]
                calls[key] = _call(key, file, block)
    return calls.values()


def _test_calls(tests: Mapping[str, list[Block]]) -> Iterator[_Call]:
    for file, blocks in tests.items():
        stem = file.removesuffix(".tftest.hcl").replace("/", ".")
        for run in (each for each in blocks if each.type == "run"):
            for block in (each for each in run.blocks if each.type == "module"):
                yield _call(".".join(["test", stem, *run.labels]), file, block)


def _call(key: str, file: str, block: Block) -> _Call:
    source = block.values().get("source")
    # In JSON an expression is a string too.
    literal = source if isinstance(source, str) and "${" not in source else ""
    return _Call(key, literal, f"{file}:{block.line}")


def _joined(uses: list[ProviderNeed]) -> ProviderNeed:
    constraints = normalised_constraints(",".join(each.constraints for each in uses))
    return ProviderNeed(uses[0].address, constraints, uses[0].place)


def _address(source: str, engine: str) -> str:
    parts = source.lower().replace(":443/", "/").split("/")
    return "/".join([*[REGISTRY_HOSTS[engine], "hashicorp"][: max(3 - len(parts), 0)], *parts])


def _is_installable(address: str) -> bool:
    """The engine says better what is wrong with a malformed address."""
    return address != BUILT_IN and is_address(address)
