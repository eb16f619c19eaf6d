"""What is known about the making of a plan, and is not in the plan."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Origin:
    """The defaults are for a plan from elsewhere, which is read as if a job had made it."""

    cwd: str = ""  # Where the engine ran, if that is known.
    # What is written under the first is gone by the next plan, unless it is under the second.
    scratch_folders: tuple[str, ...] = ("/workspace", "/tmp", "/dev/shm")
    kept_folders: tuple[str, ...] = ()
    is_local: bool = False  # Its paths can be looked up on this machine.
    # The state before the last apply, or nothing.
    read_previous_state: Callable[[], bytes] = bytes
