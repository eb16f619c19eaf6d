"""What keeps an apply's results through a full disk, a backend that refuses, or a crash."""

import errno
import math
import posixpath
import shutil
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from apps.pipelines.errors import JobFailed
from apps.pipelines.folder import JobFolder
from apps.pipelines.portal import JobProgress
from apps.pipelines.steps.root import ERRORED_STATE
from iacportal.sandbox import WorkdirError, reserve_output
from iacportal.tf.errors import TfError
from iacportal.tf.formats import jsontext
from iacportal.tf.formats.events import ORDERLY_EXIT_CODES, Event, Progress, dumped_state
from iacportal.tf.formats.plan import Plan
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.secrets import Scrubber

_MB = 2**20
# For what providers compute, which no plan shows.
_GROWTH = 2
_PER_RESOURCE_BYTES = 1024


def room_needed(plan: Plan) -> int:
    """A generous estimate of the state that the apply will leave."""
    size = sum(len(each.values) + _PER_RESOURCE_BYTES for each in plan.prior_resources())
    for each in plan.resource_changes or ():
        if each.change.actions != ("no-op",):
            size += len(jsontext.encode(each.change.after)) + _PER_RESOURCE_BYTES
    size += sum(len(jsontext.encode(each.after)) for each in (plan.output_changes or {}).values())
    return _MB + _GROWTH * size


def room_reserve(folder: JobFolder, size: int) -> None:
    free = shutil.disk_usage(folder.path).free
    try:
        reserve_output(folder.apply_record, size)
        # The engine could not even be started on a disk that the reserve has filled.
        if not folder.disk_is_full:
            return
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
    raise JobFailed(
        f"The worker's disk is full, or nearly: {free / _MB:.1f} MB are free, and this apply needs "
        f"{math.ceil(size / _MB) + 1} MB so that its state cannot be lost. Have space freed on the "
        "disk of IACPORTAL_WORK_DIR, then apply again. The approvals still hold."
    )


class IdSecrets(msgspec.Struct, frozen=True):
    """What a plan says of its objects' IDs. The job's folder keeps it, in case the worker dies."""

    values: list[str]
    unsafe_addresses: list[str]
    format: int = 1


class ApplyProgress(Progress):
    """Also notes each new object's ID. The engine may not save that for a long time."""

    def __init__(
        self,
        scrubber: Scrubber,
        unsafe_addresses: Collection[str],
        fingerprint: Callable[[str, str], str],
    ) -> None:
        super().__init__()
        self._scrubber, self._fingerprint = scrubber, fingerprint
        self._unsafe_addresses = set(unsafe_addresses)
        self._objects: dict[str, dict[str, str]] = {}

    def follow(self, events: Iterable[Event]) -> None:
        for event in events:
            self.update(event)
            if (event.type, event.action) == ("apply_complete", "create"):
                self._objects[event.address] = self._describe(event.address, event.id_value)

    def forget_ids(self) -> None:
        """Once the state is known to hold them."""
        self._objects.clear()

    def columns(self) -> JobProgress:
        return {
            "progress": [
                {
                    "address": self._scrubber.text(address),
                    **msgspec.structs.asdict(resource),
                    **self._objects.get(address, {}),
                }
                for address, resource in self.resources.items()
            ],
            "replaces_applied": sum(
                (each.action, each.status) == ("replace", "done")
                for each in self.resources.values()
            ),
        }

    def _describe(self, address: str, identifier: str) -> dict[str, str]:
        is_safe = (
            address not in self._unsafe_addresses
            and identifier.isprintable()
            and self._scrubber.text(identifier) == identifier
        )
        return {
            "id": identifier if is_safe else "",
            "fingerprint": self._fingerprint(address, identifier) if identifier else "",
        }


@dataclass(frozen=True)
class Collected:
    """What became of an apply's last state. After a crash, none of the three applies."""

    was_saved: bool = False
    rescued: bytes = b""
    is_lost: bool = False


def collect(
    folder: JobFolder,
    exit_code: int | None,
    stdout: Path,
    store_exit: Callable[[int | None, bytes], None],
) -> Collected:
    """Get the exit code and any unsaved state to the portal. Until then, the folder stays."""
    collected = _unsaved_state(folder, stdout) if exit_code != 0 else None
    collected = collected or Collected(was_saved=exit_code in ORDERLY_EXIT_CODES)
    # An orderly exit on record says that the state is safe. Without one, the stack is blocked.
    would_mislead = collected.is_lost and exit_code in ORDERLY_EXIT_CODES
    store_exit(None if would_mislead else exit_code, collected.rescued)
    folder.mark_collected()
    return collected


def _unsaved_state(folder: JobFolder, stdout: Path) -> Collected | None:
    """On a full disk the file is empty or cut off, and the engine prints the state instead."""
    is_lost = False
    for read in (partial(_errored_state, folder), partial(dumped_state, stdout)):
        # A link or a pipe is not the engine's.
        with suppress(FileNotFoundError, WorkdirError, TfError):
            if (content := read()) is not None:
                is_lost = True
                parse_state(content)
                return Collected(rescued=content)
    return Collected(is_lost=True) if is_lost else None


def _errored_state(folder: JobFolder) -> bytes:
    path = posixpath.join(folder.applying_in or ".", ERRORED_STATE)
    return folder.workdir.read(path, limit=sys.maxsize)
