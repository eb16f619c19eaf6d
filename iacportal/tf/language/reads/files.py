"""A repository's files, each read and parsed once however many stacks and commits have it."""

from collections.abc import Iterable

from iacportal.git import Remote
from iacportal.tf.language.configfile import ConfigFile, read_config_file
from iacportal.tf.language.hcl import MAX_BYTES


class Files:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self._contents: dict[str, bytes] = {}
        self._parsed: dict[tuple[str, bytes], ConfigFile] = {}

    def read(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """Leaves out what is no file, or larger than a configuration file may be."""
        tree = self.remote.tree(commit)
        found = {path: tree.file_id(path) for path in paths}
        ids = {path: each for path, each in found.items() if each and tree.sizes[each] <= MAX_BYTES}
        if missing := {each: each for each in ids.values() if each not in self._contents}:
            self._contents |= self.remote.read(commit, missing)
        return {path: self._contents[each] for path, each in ids.items()}

    def parse(self, name: str, content: bytes) -> ConfigFile:
        if (name, content) not in self._parsed:
            self._parsed[name, content] = read_config_file(name, content)
        return self._parsed[name, content]
