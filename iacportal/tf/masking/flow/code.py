"""The blocks of every module that a stack calls, and the templates beside them."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property

import msgspec

from iacportal.sandbox import Workdir, WorkdirError
from iacportal.tf.errors import TfError
from iacportal.tf.formats.modules_record import MODULES_FILE, module_records
from iacportal.tf.language.config import config_names
from iacportal.tf.language.configfile import read_config_file
from iacportal.tf.language.hcl import MAX_BYTES, Attribute, Block, Source

_PATH = re.compile(r'"(?:\$\{\s*path\.(module|root|cwd)\s*\}/)?([^"$%\\]+)"')
_BLOCK_START = re.compile(
    r'^(?=(?:resource|data|ephemeral|module|output|provider|locals)[ \t"{])', re.MULTILINE
)
_ARGUMENT = re.compile(r'([\w-]+)"?\s*[={]')


class File(msgspec.Struct):
    path: str  # From the root module, as the engine's messages give it.
    blocks: list[Block]
    sensitive_literals: list[str]
    text: str

    @property
    def is_json(self) -> bool:
        return self.path.endswith(".json")


class Code:
    """Needs a workdir in which `init` has run."""

    def __init__(self, workdir: Workdir, root: str, engine: str) -> None:
        self._workdir, self._root, self._engine = workdir, root, engine
        self._read = cache(self._content)
        folders = {"": "."} | {m.key: m.dir for m in module_records(self._read(MODULES_FILE))}
        # By address prefix: "", "module.a." and so on.
        self._folders = {
            "".join(f"module.{name}." for name in key.split(".") if name): folder
            for key, folder in folders.items()
        }
        files = {folder: self._module(folder) for folder in set(folders.values())}
        self.modules = {prefix: files[folder] for prefix, folder in self._folders.items()}

    @cached_property
    def files(self) -> list[File]:
        return list({file.path: file for each in self.modules.values() for file in each}.values())

    @cached_property
    def words(self) -> set[str]:
        return {word for file in self.files for word in re.findall(r"[\w-]+", file.text)}

    def template(self, prefix: str, written_path: str) -> str | None:
        if (path := _PATH.fullmatch(written_path)) is None:
            return None
        folder = self._folders[prefix] if path[1] == "module" else "."
        content = self._read(posixpath.join(folder, path[2]))
        return None if content is None else content.decode(errors="replace")

    def _content(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError, WorkdirError):
            return self._workdir.read(posixpath.join(self._root, path), limit=MAX_BYTES)
        return None

    def _module(self, folder: str) -> list[File]:
        """Empty if any of it cannot be read, which is no reason to fail a plan that works."""
        try:
            return list(self._files(folder))
        except (TfError, WorkdirError):
            if folder == ".":
                raise
            return []

    def _files(self, folder: str) -> Iterator[File]:
        inside = posixpath.join(self._root, folder)
        names = self._workdir.names(inside) if self._workdir.is_dir(inside) else []
        for name in config_names(names, self._engine):
            if self._workdir.is_dir(path := posixpath.join(inside, name)):
                continue
            # Not `_content`: a file that is passed over would leave its values in view.
            content = self._workdir.read(path)
            file, text = read_config_file(name, content), content.decode("utf-8-sig", "replace")
            blocks = file.blocks if file.is_readable else [*file.blocks, *_guessed_blocks(text)]
            shown = posixpath.normpath(posixpath.join(folder, name))
            yield File(shown, blocks, file.sensitive_literals, text)


def _guessed_blocks(text: str) -> Iterator[Block]:
    """Where the parser stumbles, each argument is taken to use all that its block names."""
    line = 1
    for piece in _BLOCK_START.split(text):
        if _BLOCK_START.match(piece) and Source(piece).error_line is not None:
            kind, *labels = re.findall(r"[\w-]+", piece.partition("{")[0])
            names = dict.fromkeys(_ARGUMENT.findall(piece.partition("{")[2]))
            yield Block(kind, labels, line, [Attribute(name, line, piece, None) for name in names])
        line += piece.count("\n")
