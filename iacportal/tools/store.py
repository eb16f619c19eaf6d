"""The providers that this host has fetched, and which of them a requirement gets.

Files are kept by content, so two builds of one version live side by side. A record ties a
provider's address and version to a content. Jobs see the contents, read-only, and nothing else.
"""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from iacportal.tools.cache import cache_dir, file_lock, version_key, write_atomically
from iacportal.tools.contents import Contents, file_hashes, package_hash
from iacportal.tools.errors import ToolError
from iacportal.tools.requirement import PLATFORM, Requirement
from iacportal.tools.seeds import Seed, seed_for

_LAYOUT = "v1"
_SECONDS_BETWEEN_PAUSES = 1


class Build(msgspec.Struct, frozen=True):
    address: str
    version: str
    h1: str
    seeded: bool
    added: int
    # The engine reports only that a zip matched one of the `zh:` hashes it was given, not which.
    # So each set here holds the hash of a zip with exactly these files.
    zip_hashes: frozenset[frozenset[str]] = frozenset()

    def matches(self, hashes: frozenset[str]) -> bool:
        return not hashes or self.h1 in hashes or any(each <= hashes for each in self.zip_hashes)


@dataclass(frozen=True)
class Download:
    version: str
    folder: Path
    from_zip: bool  # if so, the engine has matched the zip to one of the requirement's hashes
    registry_hashes: frozenset[str] = frozenset()  # the registry's checksums, the zip's among them

    def zip_hashes(self, h1: str, required: frozenset[str]) -> frozenset[frozenset[str]]:
        """The sets of `zh:` hashes that are known to hold this zip's."""
        # Where the `h1:` hash was there to match, the engine need not have looked further.
        matched = required if self.from_zip and h1 not in required else frozenset()
        sets = (
            frozenset(each for each in hashes if each.startswith("zh:"))
            for hashes in (matched, self.registry_hashes)
        )
        return frozenset(filter(None, sets))


class ProviderStore:
    """`mirror` is a network mirror's URL or a mirror folder. It replaces every registry."""

    def __init__(self, root: Path | None = None, mirror: str = "") -> None:
        self.root = (root or cache_dir() / "providers").absolute()
        self.mirror = _checked_mirror(mirror)
        self._home = self.root / _LAYOUT / PLATFORM
        self._contents = Contents(self._home)

    def contents_folder(self) -> Path:
        """The folder to show to jobs."""
        with self._file_errors():
            self._contents.folder.mkdir(parents=True, exist_ok=True)
        return self._contents.folder

    def addresses(self) -> list[str]:
        records = self._home / "records"
        return [folder.relative_to(records).as_posix() for folder in records.glob("*/*/*/")]

    def find(self, requirement: Requirement) -> Build | None:
        """The build that `obtain` would give, if that takes no copying or downloading."""
        with self._file_errors():
            if not requirement.hashes and self._seed_to_copy(requirement):
                return None
            build = self._choose(requirement)
            return build if build and self._contents.is_whole(build.h1) else None

    def obtain(
        self,
        requirement: Requirement,
        download: Callable[[Requirement], Download],
        pause: Callable[[], None],
    ) -> Build:
        """The build for this requirement, fetched or repaired if need be.

        While another job fetches the same provider, `pause` is called each second; it may raise.
        """
        if build := self.find(requirement):
            return build
        with self._file_errors(), self._turn(requirement.address, pause) as staged:
            if seed := self._seed_to_copy(requirement):
                self._add_seed(requirement, seed, staged)
            build = self._choose(requirement)
            if build and self._contents.is_whole(build.h1):
                return build
            if build:  # damaged, and only the same files will do in its place
                requirement = Requirement(build.address, build.version, frozenset({build.h1}))
            return self._add_download(requirement, download(requirement), staged)

    def _choose(self, requirement: Requirement) -> Build | None:
        """The newest seeded build that will do, or else the one that was downloaded first.

        The newest download would let one stack's lock file upgrade every stack that has none.
        """
        builds = [
            build
            for build in self._builds(requirement.address)
            if requirement.allows(build.version) and build.matches(requirement.hashes)
        ]
        if seeded := [build for build in builds if build.seeded]:
            return max(seeded, key=lambda build: (version_key(build.version), build.added))
        return min(builds, key=lambda build: build.added, default=None)

    def _seed_to_copy(self, requirement: Requirement) -> Seed | None:
        seed = seed_for(requirement)
        copied = seed and any(
            build.seeded and build.version == seed.version and self._contents.is_whole(build.h1)
            for build in self._builds(requirement.address)
        )
        return None if copied else seed

    def _add_seed(self, requirement: Requirement, seed: Seed, staged: Path) -> None:
        files = _stage(seed.folder, staged)
        if files != seed.published_hashes():
            if requirement.hashes:
                return  # the lock file may well want the registry's build
            name = requirement.address.rpartition("/")[2]
            raise ToolError(
                f"The installed provider {name} {seed.version} is damaged. Delete {seed.prefix} "
                f"and run `iacportal tools install {name}={seed.version}`."
            )
        h1 = package_hash(files)
        self._add(Build(requirement.address, seed.version, h1, True, time.time_ns()), staged)

    def _add_download(self, requirement: Requirement, download: Download, staged: Path) -> Build:
        h1 = package_hash(_stage(download.folder, staged))
        proof = download.zip_hashes(h1, requirement.hashes)
        build = Build(requirement.address, download.version, h1, False, time.time_ns(), proof)
        if not build.matches(requirement.hashes):
            raise ToolError(
                f"The provider {requirement} matches no checksum in the lock file. A mirror's "
                "unpacked files can only be checked against an `h1:` hash: put the zip in the "
                f"mirror, or run `providers lock -platform={PLATFORM}` and commit the lock file."
            )
        return self._add(build, staged)

    def _add(self, build: Build, staged: Path) -> Build:
        self._contents.add(build.h1, staged)
        for known in self._builds(build.address):
            if (known.version, known.h1) == (build.version, build.h1):
                build = msgspec.structs.replace(
                    known,
                    seeded=known.seeded or build.seeded,
                    zip_hashes=known.zip_hashes | build.zip_hashes,
                )
        name = f"{build.version}_{Contents.name_of(build.h1)}.json"
        write_atomically(self._home / "records" / build.address / name, msgspec.json.encode(build))
        return build

    def _builds(self, address: str) -> Iterator[Build]:
        for record in (self._home / "records" / address).glob("*.json"):
            try:
                yield msgspec.json.decode(record.read_bytes(), type=Build)
            except msgspec.DecodeError:
                continue  # fetching the provider again rewrites a damaged record

    @contextmanager
    def _turn(self, address: str, pause: Callable[[], None]) -> Iterator[Path]:
        """The sole right to add builds of a provider, and a path at which to prepare one."""
        staged = self._home / "staging" / hashlib.sha256(address.encode()).hexdigest()
        lock = file_lock(staged.with_suffix(".lock"))
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_SECONDS_BETWEEN_PAUSES)
            except TimeoutError:
                pause()
        try:
            yield staged
        finally:
            shutil.rmtree(staged, ignore_errors=True)
            lock.release()

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ToolError(
                f"The provider store in {self.root} cannot be used: {error}. "
                "Check that the worker may write there, and that the disk is not full."
            ) from error


def _stage(source: Path, staged: Path) -> dict[str, str]:
    """Copy a package and hash the copy. A hard link would share damage with its source."""
    shutil.rmtree(staged, ignore_errors=True)
    shutil.copytree(source, staged, symlinks=True, copy_function=shutil.copyfile)
    for path in (staged, *staged.rglob("*")):
        if path.is_symlink():
            raise ToolError(f"The provider in {source} holds a link. Use a build with plain files.")
        path.chmod(0o755)
    return file_hashes(staged)


def _checked_mirror(mirror: str) -> str | Path:
    if not mirror:
        return ""
    if "://" not in mirror:
        folder = Path(mirror).expanduser().absolute()
        if not folder.is_dir():
            raise ToolError(f"The provider mirror {folder} is neither a folder nor an https URL.")
        return folder
    url = urlsplit(mirror)
    if url.scheme != "https" or not url.hostname or url.username:
        raise ToolError(
            "The provider mirror must be a folder, or an https:// URL with no password in it. "
            "Give its token as a credential for that host."
        )
    return mirror.rstrip("/") + "/"
