"""Uploaded files as one commit, so that a job checks them out and reads them like any other."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from iacportal.code_upload import Entry
from iacportal.git.cache import Cache
from iacportal.git.errors import RefMissing
from iacportal.git.remote import Remote
from iacportal.git.tree import Commit, read_log

T = TypeVar("T")

_REF = "refs/uploaded"
_MODES = {"file": b"100644", "executable": b"100755", "link": b"120000"}
_ESCAPES = {ord("\\"): "\\\\", ord('"'): '\\"', ord("\n"): "\\n"}


class UploadedRemote(Remote):
    """It keeps its objects in `folder`, apart from the worker's copies, which outlast a job.

    It has none of the repository's own commits, and fetches none.
    """

    def __init__(self, repository: Remote, folder: Path) -> None:
        config, access, canceled = repository.config, repository._access, repository._canceled
        super().__init__(repository.url, config=config, access=access, canceled=canceled)
        self._cache = Cache(self.url, replace(config, cache_dir=folder), access, canceled)

    def commit(self, entries: Iterable[Entry]) -> Commit:
        """No path is written to disk here. See git-fast-import(1)."""
        head = f"commit {_REF}\ncommitter iacportal <> {int(time.time())} +0000\n"
        stream = [head.encode(), _data(b"Uploaded code\n")]
        for entry in entries:
            path = os.fsencode(entry.path.translate(_ESCAPES))
            stream += [b'M %b inline "%b"\n' % (_MODES[entry.kind], path), _data(entry.content)]
        quickly = ["-c", "core.compression=0", "-c", "core.fsync=none", "fast-import", "--depth=0"]
        with self._cache.locked():
            self._cache.git(*quickly, "--quiet", stdin=b"".join(stream))
            return read_log(self._cache, "-1", _REF, "--")[0]

    def fetch(self, ref: str) -> Commit:
        raise RefMissing(f"Uploaded code has no branch, tag or commit {ref!r}.")

    def _reading(self, commit: str, read: Callable[[], T]) -> T:
        with self._cache.locked():
            return read()


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
