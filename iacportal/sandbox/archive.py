"""A workdir as one stream, so that another worker can continue in an identical copy.

Version 1 holds the workdir alone. Version 2 has two folders: `workdir`, and the job's `tmp`.
"""

import gzip
import hashlib
import io
import os
import shutil
import stat
import tarfile
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from iacportal.sandbox.errors import WorkdirError
from iacportal.sandbox.workdir import NEW_FILE, open_folder

FORMAT_HEADER = {"IACPORTAL.version": "2"}
FIRST_HEADER = {"IACPORTAL.version": "1"}
WORKDIR, TMP = "workdir", "tmp"
PERMISSIONS = 0o777
KINDS = {
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
}


def pack(
    workdir: Path,
    out: BinaryIO,
    *,
    exclude: Callable[[str], bool],
    limit: int,
    tmp: Path | None = None,
    not_of_tmp: Collection[str] = (),
) -> None:
    """Write a gzipped tar, or nothing if `workdir` is over `limit` bytes before compression.

    Nothing may be running in either folder.
    """
    members, size = [], 0
    for member in _members(workdir, exclude):
        members.append(member)
        size += tarfile.BLOCKSIZE + member.size
        if size > limit:
            raise WorkdirError(
                f"The working directory is larger than the limit of {limit:,} bytes (passed at "
                f"{member.name}). Move large files out of the repository."
            )
    folders = {WORKDIR: (workdir, members)}
    if tmp:
        folders[TMP] = tmp, list(_members(tmp, lambda name: name in not_of_tmp))
    with (
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=out, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w|", pax_headers=FORMAT_HEADER) as archive,
    ):
        for top, (folder, members) in folders.items():
            # Even if it is empty, since tarfile cannot read a header that no entry follows.
            root = tarfile.TarInfo(top)
            root.type, root.mode = tarfile.DIRTYPE, 0o700
            archive.addfile(root)
            for member in members:
                name, member.name = member.name, f"{top}/{member.name}"
                if member.isreg():
                    with _open_member(folder, name) as content:
                        archive.addfile(member, content)
                else:
                    archive.addfile(member)


def packed_size(folder: Path, name: str, *, without: Collection[str] = ()) -> int | None:
    """What one entry of `folder` adds before compression. None if some of it cannot be read."""
    if (top := _describe(folder / name, name)) is None:
        return 0
    try:
        inside = _members(folder, lambda each: each in without, name) if top.isdir() else ()
        members: list[tarfile.TarInfo] = [top, *inside]
    except WorkdirError:
        return None
    if all(os.access(folder / each.name, os.R_OK) for each in members if each.isreg()):
        return sum(tarfile.BLOCKSIZE + each.size for each in members)
    return None


def content_sha256(folder: Path, *, exclude: Callable[[str], bool]) -> str:
    """Of its names, contents, links and which files are executable, but of no time."""
    digest = hashlib.sha256()
    for member in _members(folder, exclude):
        content = member.linkname
        if member.isreg():
            with _open_member(folder, member.name) as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        digest.update(
            ascii((member.name, member.type, member.mode & stat.S_IXUSR, content)).encode()
        )
    return digest.hexdigest()


def unpack(source: BinaryIO, workdir: Path, tmp: Path | None = None) -> None:
    """Restore what `pack` wrote. Links are recreated as they were, and never written through."""
    workdir.mkdir(parents=True, exist_ok=True)
    roots = {WORKDIR: workdir.resolve(), TMP: tmp}
    try:
        with (
            gzip.GzipFile("", "rb", fileobj=source) as plain,
            tarfile.open(fileobj=plain, mode="r|") as archive,
        ):
            if archive.pax_headers not in (FORMAT_HEADER, FIRST_HEADER):
                raise WorkdirError("The saved working directory has an unknown format. Plan again.")
            implied = (WORKDIR,) if archive.pax_headers == FIRST_HEADER else ()
            folders = []
            for member in archive:
                top, *parts = (*implied, *_parts(member)) or (WORKDIR,)
                if top not in roots:
                    raise WorkdirError(f"The archive's entry {member.name!r} has no place.")
                if parts and (root := roots[top]):
                    _restore(archive, member, root, parts)
                    if member.isdir():
                        folders.append((member, root, parts))
            # The checksum comes after the end of the tar.
            plain.read()
            # Children first: filling a folder changes its time, and its mode may forbid that.
            for member, root, parts in reversed(folders):
                with open_folder(root, parts) as folder:
                    _restore_attributes(folder, member)
    except (tarfile.TarError, zlib.error, EOFError, OSError) as error:
        raise WorkdirError(f"Cannot restore the saved working directory: {error}.") from error


def _members(
    workdir: Path, exclude: Callable[[str], bool], below: str = "."
) -> Iterator[tarfile.TarInfo]:
    folders = [workdir / below]
    while folders:
        folder = folders.pop()
        try:
            for path in sorted(folder.iterdir()):
                name = path.relative_to(workdir).as_posix()
                if not exclude(name) and (member := _describe(path, name)):
                    yield member
                    if member.isdir():
                        folders.append(path)
        except OSError as error:
            raise _unreadable(folder.relative_to(workdir).as_posix(), error) from error


def _describe(path: Path, name: str) -> tarfile.TarInfo | None:
    found = path.lstat()
    if (kind := KINDS.get(stat.S_IFMT(found.st_mode))) is None:
        return None
    member = tarfile.TarInfo(name)
    member.type, member.mode, member.mtime = kind, found.st_mode & PERMISSIONS, found.st_mtime
    if member.isreg():
        member.size = found.st_size
    elif member.issym():
        member.linkname = str(path.readlink())
    return member


def _open_member(workdir: Path, name: str) -> io.BufferedReader:
    try:
        return os.fdopen(os.open(workdir / name, os.O_RDONLY | os.O_NOFOLLOW), "rb")
    except OSError as error:
        raise _unreadable(name, error) from error


def _unreadable(name: str, error: OSError) -> WorkdirError:
    return WorkdirError(
        f"Cannot save {name} with the plan: {error.strerror}. "
        "Files made during a plan must stay readable by their owner."
    )


def _parts(member: tarfile.TarInfo) -> tuple[str, ...]:
    path = PurePosixPath(member.name)
    if path.is_absolute() or ".." in path.parts:
        raise WorkdirError(f"The archive's entry {member.name!r} leads outside the workdir.")
    return path.parts


def _restore(
    archive: tarfile.TarFile, member: tarfile.TarInfo, root: Path, parts: list[str]
) -> None:
    *parents, name = parts
    with open_folder(root, [*parents, name] if member.isdir() else parents, create=True) as folder:
        if member.issym():
            os.symlink(member.linkname, name, dir_fd=folder)
            os.utime(name, (member.mtime, member.mtime), dir_fd=folder, follow_symlinks=False)
        elif member.isreg() and (content := archive.extractfile(member)):
            with os.fdopen(os.open(name, NEW_FILE, 0o600, dir_fd=folder), "wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                _restore_attributes(file.fileno(), member)
        elif not member.isdir():
            raise WorkdirError(f"The archive's entry {member.name!r} is a special file.")


def _restore_attributes(descriptor: int, member: tarfile.TarInfo) -> None:
    os.utime(descriptor, (member.mtime, member.mtime))
    os.fchmod(descriptor, member.mode & PERMISSIONS)
