"""`init`'s own record of the modules that it installed, at every depth."""

import msgspec

MODULES_FILE = ".terraform/modules/modules.json"
LOCAL_PREFIXES = ("./", "../", ".\\", "..\\")


class ModuleRecord(msgspec.Struct, rename="pascal"):
    key: str  # "a.b" for a nested call, and empty for the root.
    dir: str
    version: str = ""
    source: str = ""  # As the engine spells it, with any variables filled in.

    @property
    def address(self) -> str:
        return module_address(self.key)

    @property
    def is_downloaded(self) -> bool:
        return bool(self.key) and not self.source.startswith(LOCAL_PREFIXES)


class _File(msgspec.Struct, rename="pascal"):
    modules: list[ModuleRecord]


def module_records(data: bytes | None) -> list[ModuleRecord]:
    return msgspec.json.decode(data, type=_File).modules if data else []


def module_address(key: str) -> str:
    return ".".join(f"module.{name}" for name in key.split("."))
