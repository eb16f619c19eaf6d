"""Checksums of the code that a plan fetched from elsewhere, which no diff shows.

A source or a version can stay the same while its code changes, as when a branch moves.
"""

import hashlib
from pathlib import PurePosixPath

from apps.pipelines.steps.root import RootModule
from apps.plans.manifest import UNIT_SOURCE
from iacportal.sandbox import Workdir, WorkdirError, content_sha256
from iacportal.tf.formats.modules_record import MODULES_FILE, module_records
from iacportal.tools.lockfile import LOCK_FILE, parse_locks

_KEPT_CHARACTERS = 32
# These differ between two downloads of the same code.
_BOOKKEEPING = (".git", ".terragrunt-module-manifest", ".terragrunt-source-manifest")


def downloads_of(root: RootModule) -> dict[str, str]:
    """Right after `init`, since a plan can write into a module's folder."""
    found = {}
    for record in module_records(root.read(MODULES_FILE)):
        if record.is_downloaded:
            # Its whole package, where it may keep scripts beside its own folder.
            package = PurePosixPath(*PurePosixPath(record.dir).parts[:3])
            found[f"module:{record.address}"] = checksum_of(root.workdir, root.path(str(package)))
    if root.unit and root.unit.source_checksum is not None:
        found[f"module:{UNIT_SOURCE}"] = root.unit.source_checksum
    for address, lock in parse_locks(root.read(LOCK_FILE) or b"").items():
        hashes = hashlib.sha256(" ".join(sorted(lock.hashes)).encode())
        found[f"provider:{address}"] = hashes.hexdigest()[:_KEPT_CHARACTERS]
    return found


def checksum_of(workdir: Workdir, folder: str) -> str:
    """Empty if it cannot be read."""
    try:
        return content_sha256(workdir.resolve(folder), exclude=_is_bookkeeping)[:_KEPT_CHARACTERS]
    except WorkdirError:
        return ""


def _is_bookkeeping(path: str) -> bool:
    return PurePosixPath(path).name in _BOOKKEEPING
