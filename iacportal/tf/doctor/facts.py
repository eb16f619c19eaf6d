"""What a caller gathers for the doctor. Paths are relative to the root module.

A fact may be left out, or be `Unknown` with a reason: its checks are then reported as skipped.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from iacportal.tf.doctor.folder import Folder
from iacportal.tf.formats.events import Diagnostic
from iacportal.tf.formats.state import State


class Unknown(Struct, frozen=True):
    reason: str  # Completes "Not checked, because ...", such as "tflint is not installed".


class EngineFact(Struct, frozen=True):
    name: str  # "tofu" or "terraform"; empty if it is not known which.
    version: str


class Step(Struct, frozen=True):
    """How a command ended. `outputs` makes one from what the command printed."""

    ok: bool
    diagnostics: Sequence[Diagnostic] = ()


class BackendFact(Struct, frozen=True):
    """The backend really in use. `outputs.backend_fact` makes one from the record of `init`."""

    type: str
    address: str = ""  # Without credentials.
    managed: bool = False  # The portal keeps the state.
    locks: bool | None = None
    encrypted: bool | None = None


class Lock(Struct, frozen=True):
    held: bool
    id: str = ""
    holder: str = ""
    operation: str = ""
    since: datetime | None = None  # With a time zone.
    expected: bool = False  # Its holder is known to be alive, as a run of the portal is.


class NoState(Struct, frozen=True):
    """The backend answered, and has no state yet."""


class UnreadableState(Struct, frozen=True):
    error: str


class SeenState(Struct, frozen=True):
    """The state as the portal last wrote or accepted it."""

    lineage: str
    serial: int


class LastRun(Struct, frozen=True):
    outcome: Literal["none", "ok", "warn", "failed"]  # "none": there has not been one.
    summary: str = ""  # One sentence, such as "Run 12 found no changes."
    diagnostics: Sequence[Diagnostic] = []
    fix: str = ""


class Probe(Struct, frozen=True):
    name: str
    passed: bool | None  # None: it has not run as it is now.
    detail: str = ""


class InstalledModule(Struct, frozen=True):
    folder: str  # Relative to the root module, or absolute.
    version: str = ""


class Facts(Struct, kw_only=True):
    folder: Folder
    in_portal: bool = False  # The reader has the portal's pages, and no shell in the folder.
    engine: EngineFact | None = None  # None: there is none.
    engine_fix: str = ""  # How to get or change the engine here, if the usual advice is wrong.

    init: Step | Unknown | None = None
    fmt: Step | Unknown | None = None
    validate: Step | Unknown | None = None
    tflint: Step | Unknown | None = None
    # From `outputs.installed_modules`. Left out, `.terraform/modules/modules.json` is read.
    installed_modules: Mapping[str, InstalledModule] | None = None
    # The lock file from before `init`, empty if there was none. Left out, it is read.
    lock_file: bytes | None = None

    backend: BackendFact | None = None  # Left out, it is judged from the configuration.
    reachable: Step | Unknown | None = None  # Whether the backend answered, as to `state pull`.
    lock: Lock | Unknown | None = None
    workspace: str = "default"
    shared_state: str | None = None  # Why the state is not this stack's; empty if it is.

    state: State | NoState | UnreadableState | Unknown | None = None
    state_writer: str = ""  # "tofu" or "terraform". Left out, its providers' host may tell.
    last_seen: SeenState | Unknown | None = None

    last_plan: LastRun | Unknown | None = None
    last_apply: LastRun | Unknown | None = None
    probes: Sequence[Probe] | Unknown | None = None

    tracked: Collection[str] | Unknown | None = None  # Files in git; "../" leads above the root.
    has_program: Callable[[str], bool] | None = None  # For a bare name or an absolute path.
    # Names set from outside, as by TF_VAR_ or the portal. Var files are read by the doctor.
    variables_set: Collection[str] = ()
    var_files: Sequence[str] = ()  # Besides those that the engine loads unasked.
    generated_files: Collection[str] = ()  # Put there by the caller, such as a backend override.
