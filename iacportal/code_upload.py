"""Uploaded code, as `tfops` writes it and a worker reads it: a gzipped tar of files and links.

Reading trusts nothing in it, and writes nothing to disk.
"""

import gzip
import heapq
import io
import os
import tarfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

MAGIC = b"\x1f\x8b"
MAX_FILES = 50_000
MAX_DEPTH = 100

# For all that describes one entry. tarfile would read a header of any size into memory.
_HEADER_BYTES = 16 * 1024
_GLOBAL_HEADERS = 10
_NAMED = 5


class UploadError(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    path: str
    kind: Literal["file", "executable", "link"]
    # A link's is its target.
    content: bytes


def pack(entries: Iterable[Entry]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
        for entry in entries:
            member = tarfile.TarInfo(entry.path)
            member.mode = 0o644 if entry.kind == "file" else 0o755
            if entry.kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(entry.content)
            else:
                member.size = len(entry.content)
            archive.addfile(member, io.BytesIO(entry.content))
    return packed.getvalue()


def require_within(sizes: Mapping[str, int], max_bytes: int) -> None:
    """`sizes` has each file's, by its path."""
    if sum(sizes.values()) > max_bytes:
        largest = heapq.nlargest(_NAMED, sizes, key=sizes.__getitem__)
        named = ", ".join(f"{path[:200]} ({size_text(sizes[path])})" for path in largest)
        raise UploadError(
            f"The code is larger than the limit of {size_text(max_bytes)} for an upload. "
            f"The largest files are {named}."
        )
    if len(sizes) > MAX_FILES:
        counts = Counter("/".join(path.split("/")[:-1][:2]) or "." for path in sizes)
        named = ", ".join(f"{path[:200]} ({count:,})" for path, count in counts.most_common(_NAMED))
        raise UploadError(
            f"The code has more than the limit of {MAX_FILES:,} files for an upload. "
            f"The most are in {named}."
        )


def size_text(size: int) -> str:
    for unit, name in ((2**20, "MB"), (2**10, "kB")):
        if size >= unit:
            return f"{size / unit:,.1f}".removesuffix(".0") + f" {name}"
    return f"{size} bytes"


def unpack(
    packed: bytes, *, max_bytes: int, on_progress: Callable[[], None] = lambda: None
) -> Iterator[Entry]:
    """It stops at the first entry that is past a limit. `on_progress` may raise."""
    stream, paths = _Rationed(packed), _Paths(max_bytes)
    try:
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            while member := archive.next():
                on_progress()
                if member.size < 0 or len(archive.pax_headers) > _GLOBAL_HEADERS:
                    raise tarfile.HeaderError
                member.pax_headers = {}  # The archive keeps every member.
                path = paths.add(member)
                if member.issym():
                    yield Entry(path, "link", os.fsencode(member.linkname))
                elif member.isreg():
                    stream.allowance = member.size
                    kind: Literal["file", "executable"]
                    kind = "executable" if member.mode & 0o100 else "file"
                    yield Entry(path, kind, stream.read(member.size))
                stream.allowance = _HEADER_BYTES
        # tarfile takes a damaged header for the end. The checksum comes after the padding.
        if stream.read(stream.allowance).strip(b"\0"):
            raise tarfile.HeaderError
    except (tarfile.TarError, zlib.error, EOFError, OSError, ValueError):
        raise UploadError("The upload is damaged, or is not a gzipped tar.") from None


class _Rationed(gzip.GzipFile):
    def __init__(self, packed: bytes) -> None:
        super().__init__(fileobj=io.BytesIO(packed))
        self.allowance = _HEADER_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= self.allowance:
            raise tarfile.ReadError
        self.allowance -= size
        return super().read(size)


class _Paths:
    """What an archive has named so far."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._total, self._count = max_bytes, 0, 0
        self._sizes: dict[str, int] = {}
        self._folders: set[str] = set()

    def add(self, member: tarfile.TarInfo) -> str:
        parts = [part for part in member.name.split("/") if part not in ("", ".")]
        path = "/".join(parts)
        if problem := _problem(member, parts):
            raise UploadError(f"The upload's entry {member.name[:200]!r} {problem}.")
        above = {"/".join(parts[:depth]) for depth in range(len(parts) + member.isdir())}
        self._folders |= above
        if path in self._sizes or not self._sizes.keys().isdisjoint(above):
            raise UploadError(f"The upload has {path[:200]!r} twice, or inside a file or link.")
        if not member.isdir():
            if path in self._folders:
                raise UploadError(f"The upload has {path[:200]!r} as a folder and as a file.")
            self._sizes[path] = member.size if member.isreg() else len(member.linkname)
            self._total += self._sizes[path]
        self._count += member.isdir()
        if max(self._count, len(self._folders)) > MAX_FILES:
            raise UploadError(f"The upload has more than the limit of {MAX_FILES:,} folders.")
        if self._total > self._max_bytes or len(self._sizes) > MAX_FILES:
            require_within(self._sizes, self._max_bytes)
        return path


def _problem(member: tarfile.TarInfo, parts: list[str]) -> str:
    if member.name.startswith("/") or ".." in parts:
        return "leads outside the repository"
    if ".git" in map(str.lower, parts):
        return "is part of a .git folder"
    is_too_long = len(parts) > MAX_DEPTH or len(member.name) > 1000
    if is_too_long or "\0" in member.name or not (parts or member.isdir()):
        return "has a name that is too long or not valid"
    if member.issparse() or not (member.isreg() or member.isdir() or member.issym()):
        return "is not a plain file, a folder or a symbolic link"
    return ""
