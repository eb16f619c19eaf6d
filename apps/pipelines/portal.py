"""The one way in which a job speaks to the portal, and the outcomes that it can end with."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal, Protocol, TypedDict

from msgspec import Struct

from apps.credentials.aws import Caller
from apps.credentials.grants import Grant
from apps.pipelines.errors import GateCheck
from apps.pipelines.spec import Phase
from apps.plans.manifest import Backend, Manifest, StateRevision
from apps.promotions.record import Record
from apps.verification.report import Probing, Report
from iacportal.git import Commit, HostAccess
from iacportal.probes.checks import Spec as ProbeSpec
from iacportal.tf import doctor
from iacportal.tf.code_diff.model import CodeDiff
from iacportal.tf.doctor.facts import BackendFact, EngineFact
from iacportal.tf.formats.events import Diagnostic, Progress
from iacportal.tf.formats.state import State
from iacportal.tf.language import config
from iacportal.tf.language.state_location import StateLocation
from iacportal.tf.masking.flow.memory import Memory
from iacportal.tf.masking.secrets import Scrubber
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.drift_check import Verdict
from iacportal.tf.review.hand_edits import HandEdit
from iacportal.tf.review.plan_review import Review
from iacportal.tf.states.drill import DrillReport
from iacportal.tf.versions.choice import Writer

# The one that the portal's backend serves, the last seen in any backend, the one before the last
# apply, the one that the run was asked to start from, and the one that its rehearsal left.
WhichState = Literal["held", "newest", "previous", "source", "rehearsed"]


class Stop(Struct, frozen=True):
    """The answer to the last heartbeat."""

    cancel_requested: bool = False
    only_gives_way: bool = False
    kill_requested: bool = False
    lease_lost: bool = False


class JobProgress(TypedDict, total=False):
    steps: list[dict[str, object]]
    progress: list[dict[str, object]]
    hosts: list[dict[str, object]]
    replaces_applied: int
    lock_timed_out: bool
    lock_wait_seconds: float
    lock_wait_is_estimate: bool


Stage = Literal["before_plan", "after_plan"]


class CommandResult(Struct, frozen=True):
    """How one of the stack's own shell commands went."""

    stage: Stage
    command: str
    status: Literal["done", "failed", "cut_short", "not_started"] = "not_started"
    exit_code: int | None = None
    seconds: float = 0
    output: str = ""


class Unsaved(Struct, frozen=True):
    """An object that an apply made before it broke off."""

    run_id: int
    is_replacement: bool
    id: str
    import_block: str


class Continuity(Struct, frozen=True):
    """How a state differs from the one that the stack last worked with: sentences, or empty."""

    other_address: str
    other_lineage: str
    lower_serial: str
    needs_inventory: bool


class Probe(Struct, frozen=True):
    name: str
    kind: str
    target: str
    deadline_seconds: int
    uses_outputs: bool
    # With the stack's outputs filled in, or why they do not fit.
    spec: ProbeSpec | str
    fingerprint: str


class Upstream(Struct, frozen=True):
    """The stack that a Terragrunt unit's `dependency` leads to. It is not named to a job."""

    is_declared: bool
    # The outputs that it has, and that a dependent stack does not get.
    withheld: set[str] = set()


class Portal(Protocol):
    # These four never wait for the database. The caller scrubs what it passes.
    def log(self, lines: Iterable[str], /) -> None: ...
    def report(self, progress: JobProgress, /) -> None: ...
    def report_commands(self, results: Sequence[CommandResult], /) -> None: ...
    def heartbeat(self) -> Stop: ...

    # Credentials that are made for the job, and only when it asks.
    def grant(self, phase: Phase) -> Grant: ...
    def foresee_apply(self) -> Caller | None: ...
    def state_token(self) -> str: ...
    def repository_access(self) -> list[HostAccess]:
        """For a repository without a credential of its own. It may raise `GitError`."""

    # Reading.
    def read_state(self, which: WhichState, *, audit: bool = False) -> bytes: ...
    def read_upload(self) -> bytes: ...
    def continuity(self, backend: Backend, found: StateRevision) -> Continuity: ...
    def unsaved_in(self, state: State) -> dict[str, Unsaved]: ...
    def hand_edits(self) -> list[HandEdit]: ...
    def withheld_outputs(self) -> set[str]: ...
    def writer_of(self, state: State) -> EngineFact | None: ...
    def upstream(self, folder: str) -> Upstream: ...
    def upstream_outputs(self, folder: str, read_own: Callable[[], bytes | None]) -> bytes: ...
    def last_writer(self) -> Writer | None: ...
    def identities(self) -> list[str]: ...
    def probes(self) -> list[Probe]: ...
    def apply_policy(self, findings: list[Finding]) -> list[Finding]: ...
    def object_fingerprint(self, address: str, identifier: str) -> str: ...

    # Storing.
    def store_commit(self, commit: Commit) -> None: ...
    def store_engine(self, name: str, version: str, reason: str) -> None: ...
    def store_inputs(self, declared: Iterable[config.Variable]) -> None: ...
    def store_address(self, address: str, *, in_portal: bool) -> None: ...
    def store_generated(self, text: str) -> None: ...
    def store_hand_edits(self, edits: Sequence[HandEdit], /) -> None: ...
    def store_masking(self, record_in: Callable[[Memory], None]) -> None: ...
    def store_inventory(self, state: State, scrubber: Scrubber, snapshot: bytes = b"") -> None: ...
    def store_bundle(
        self,
        workdir: Path,
        scratch: Path,
        tmp: Path | None = None,
        not_of_tmp: Collection[str] = (),
    ) -> str:
        """Returns its SHA-256. It is deleted again unless the job's outcome seals it."""

    def discard_bundle(self) -> None: ...
    def claim_state(self, location: StateLocation, lineage: Callable[[], str]) -> str:
        """Returns why the state is not this stack's, or nothing."""

    # The gate. A refusal passes through the job as an exception.
    def open_bundle(self, workdir: Path, scratch: Path, tmp: Path | None = None) -> Manifest: ...
    def require_approved(self) -> None: ...
    def require_possible(self, *, in_portal: bool) -> None: ...
    def is_as_rehearsed(self, part: Literal["found", "result"], content: bytes) -> bool: ...
    def passed(self, check: GateCheck) -> None: ...

    # Writing. The first three each use the approval up, in one transaction with the quorum check,
    # or raise `JobCanceled`. From then on, what the job must store outlasts a database restart.
    def start_apply(self) -> None: ...
    def start_operation(self, *, backup: bytes = b"") -> None: ...
    def perform_operation(self, content: bytes = b"") -> None: ...
    def finish_operation(self, *, written: bytes = b"") -> None: ...
    def store_exit(self, exit_code: int | None, rescued: bytes = b"") -> None: ...
    def confirm_state_only_changes(self, progress: Progress) -> None: ...


class Planned(Struct, frozen=True):
    review: Review
    diagnostics: list[Diagnostic]
    # What the gate will refuse it for, so that nobody approves it in vain.
    evidence_problems: list[str]
    manifest: Manifest | None = None
    commits: list[Commit] = []
    # Since the last apply, and since each of the task's earlier plans.
    code: CodeDiff | None = None
    code_since_earlier: list[CodeDiff] = []
    promotion: Record | None = None


class RehearsalNotes(TypedDict, total=False):
    """For the operation's approvers, scrubbed; and the secrets that its write must hide."""

    affected: list[dict[str, str]]
    shown_import_id: str
    suggestion: str
    plan_error: str
    caution: str
    serial_before: int | None
    secrets_json: str


class Rehearsal(Struct):
    # What the stack's backend holds now, and what the operation will write.
    found: bytes = b""
    content: bytes = b""
    notes: RehearsalNotes = {}
    # The plan that would follow.
    review: Review | None = None
    diagnostics: list[Diagnostic] = []


class Rehearsed(Struct, frozen=True):
    rehearsal: Rehearsal
    # Without `operation`, whose fingerprints take the portal's key.
    manifest: Manifest


class Applied(Struct, frozen=True):
    diagnostics: list[Diagnostic] = []
    report: Report | None = None


class Examined(Struct, frozen=True):
    report: doctor.Report
    backend: BackendFact | None


class Compared(Struct, frozen=True):
    verdict: Verdict
    review: Review


class Drilled(Struct, frozen=True):
    report: DrillReport
    diagnostics: list[Diagnostic]


class Probed(Struct, frozen=True):
    probing: Probing


# The worker commits it, once the job's folder is gone and its log is stored.
Outcome = Planned | Rehearsed | Applied | Examined | Compared | Drilled | Probed
