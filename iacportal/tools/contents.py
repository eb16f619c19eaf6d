"""Providers' files, each package kept under the hash of its content."""

import base64
import hashlib
import shutil
from pathlib import Path

import msgspec

from iacportal.tools.cache import file_lock, write_atomically


def file_hashes(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file, by its path in the folder."""
    hashes = {}
    for name, path in _files(folder).items():
        with path.open("rb") as file:
            hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes


def package_hash(files: dict[str, str]) -> str:
    """The `h1:` hash that lock files record: Go's hash of a directory."""
    listing = "".join(f"{files[name]}  {name}\n" for name in sorted(files))
    return "h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode()


class Contents:
    """Each package has a stamp, the sizes and change times of its files when they were hashed.

    While the stamp holds, the package is known to be whole without reading it.
    """

    def __init__(self, root: Path) -> None:
        self.folder = root / "contents"
        # Out of jobs' sight: whoever can read a lock's file can hold the lock.
        self._stamps = root / "stamps"

    @staticmethod
    def name_of(h1: str) -> str:
        return base64.b64decode(h1.removeprefix("h1:")).hex()

    def is_whole(self, h1: str) -> bool:
        package, stamp = self._paths(h1)
        if not stamp.exists():
            return False
        if _holds(stamp, package):
            return True
        with file_lock(stamp.with_suffix(".lock")):
            return self._check_again(h1)

    def add(self, h1: str, staged: Path) -> None:
        """Move in a package that has just been hashed, in place of a damaged copy."""
        package, stamp = self._paths(h1)
        self.folder.mkdir(exist_ok=True)
        with file_lock(stamp.with_suffix(".lock")):
            if self._check_again(h1):
                return
            shutil.rmtree(package, ignore_errors=True)
            staged.rename(package)
            write_atomically(stamp, _stamp_of(package))

    def _check_again(self, h1: str) -> bool:
        package, stamp = self._paths(h1)
        if not stamp.exists():
            return False
        if _holds(stamp, package):
            return True
        # Copying a store changes every time in it, and harms nothing.
        current = _stamp_of(package)
        if package_hash(file_hashes(package)) == h1:
            write_atomically(stamp, current)
            return True
        stamp.unlink()
        return False

    def _paths(self, h1: str) -> tuple[Path, Path]:
        return self.folder / self.name_of(h1), self._stamps / self.name_of(h1)


def _holds(stamp: Path, package: Path) -> bool:
    try:
        return stamp.read_bytes() == _stamp_of(package)
    except FileNotFoundError:  # another job is repairing it
        return False


def _stamp_of(package: Path) -> bytes:
    stats = {name: path.stat() for name, path in _files(package).items()}
    facts = {name: (stat.st_size, stat.st_ctime_ns) for name, stat in stats.items()}
    return msgspec.json.encode(facts, order="sorted")


def _files(folder: Path) -> dict[str, Path]:
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}
