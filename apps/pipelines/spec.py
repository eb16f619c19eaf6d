"""All that a job is told as it starts. It is plain data, and it holds secrets: never log it."""

from typing import Literal

from msgspec import Struct

from apps.plans.manifest import Manifest
from apps.promotions.record import History
from iacportal.git import HostAccess
from iacportal.tf.code_diff.model import Base
from iacportal.tf.doctor import facts
from iacportal.tf.formats.toolchain import Toolchain
from iacportal.tf.masking.flow.memory import Memory
from iacportal.tf.masking.flow.origins import Origin
from iacportal.tf.policy.findings import Level
from iacportal.tf.policy.rules import RuleOptions

Phase = Literal["plan", "apply"]
VariableKind = Literal["terraform", "env", "file", "backend"]


class RunSpec(Struct, frozen=True):
    id: int
    mode: Literal["normal", "destroy", "refresh_only"]
    ref: str
    replace: list[str]
    targets: list[str]
    is_emergency: bool
    generates_config: bool


class StackSpec(Struct, frozen=True):
    slug: str
    branch: str
    path: str
    engine: str
    engine_version: str
    workspace: str
    var_files: list[str]
    backend_files: list[str]
    watch_paths: list[str]
    state_mode: Literal["auto", "portal"]
    lock_timeout_seconds: int
    plan_timeout_seconds: int
    apply_timeout_seconds: int | None
    engine_label: str = ""
    has_upstreams: bool = False
    before_plan: list[str] = []
    after_plan: list[str] = []
    parallelism: int | None = None
    documentation_paths: list[str] = []

    @property
    def parallelism_flags(self) -> list[str]:
        return [f"-parallelism={self.parallelism}"] if self.parallelism else []


class Limits(Struct, frozen=True):
    """What the environment allows as the job starts. An empty list allows everything."""

    environment: str
    allowed_hosts: list[str] = []
    # Hosts are recorded, even with an empty list, and none is refused.
    report_only: bool = False
    allowed_providers: list[str] = []
    allowed_modules: list[str] = []
    refuses_external: bool = False

    @property
    def watches_hosts(self) -> bool:
        return bool(self.allowed_hosts or self.report_only)

    @property
    def limits_code(self) -> bool:
        return bool(self.allowed_providers or self.allowed_modules or self.refuses_external)


class Source(Struct, frozen=True):
    """Where the code comes from."""

    url: str
    access: list[HostAccess]
    module_access: list[HostAccess]
    # It is in `Portal.read_upload` instead, and nobody has reviewed it.
    is_uploaded: bool = False


class Variable(Struct, frozen=True):
    kind: VariableKind
    name: str
    value: str
    hcl: bool
    secret: bool
    is_shared: bool


class Secrets(Struct, frozen=True):
    # Of secret variables, past and present.
    values: list[str]
    git: list[str]
    # Every variable that the portal sets, and how the secret ones enter the code.
    variable_names: set[str]
    origins: dict[str, Origin]
    memory: Memory


class RegoSet(Struct, frozen=True):
    name: str
    files: dict[str, str]
    deny_level: Level


class Basis(Struct, frozen=True):
    """What a plan is judged by, and what its manifest says that it rests on."""

    options: RuleOptions
    rego_sets: list[RegoSet]
    lints: bool
    applied_commit: str | None
    applied_toolchain: Toolchain | None
    change_key: bytes
    fingerprints: dict[str, str]
    rotating_variables: list[str]
    inputs: dict[str, str] = {}


class Operation(Struct, frozen=True):
    kind: Literal[
        "import",
        "mv",
        "rm",
        "untaint",
        "replace_provider",
        "restore",
        "push_rescued",
        "adopt_file",
        "adopt_remote",
        "force_unlock",
    ]
    source: str
    destination: str
    addresses: list[str]
    import_id: str
    lock_id: str
    writes_state: bool
    adopts: bool = False


class Rescue(Struct, frozen=True):
    """The apply whose state was rescued."""

    run_id: int
    manifest: Manifest | None


class FirstStack(Struct, frozen=True):
    """The one that a stack is promoted from: enough to tell which files it reads."""

    id: int
    stack: StackSpec
    # Without their secret values.
    variables: list[Variable]
    history: History
    is_archived: bool = False
    shares_repository: bool = True


class PlanTask(Struct, frozen=True, tag=True):
    basis: Basis
    seals: bool
    # What its code is compared with: the last apply, and plans that someone has approved.
    applied: Base | None = None
    earlier: list[Base] = []
    first: FirstStack | None = None


class ApplyTask(Struct, frozen=True, tag=True):
    """The manifest comes with the bundle, once both are known to be the approved ones."""


class RehearsalTask(Struct, frozen=True, tag=True):
    basis: Basis
    operation: Operation
    # It starts from an earlier version, a rescued state or an upload.
    has_source: bool
    rescue: Rescue | None
    old_secrets: set[str]
    # By lineage.
    highest_serials: dict[str, int]


class OperationTask(Struct, frozen=True, tag=True):
    title: str
    operation: Operation
    secrets: list[str]


class RepairTask(Struct, frozen=True, tag=True):
    title: str


class DoctorTask(Struct, frozen=True, tag=True):
    lints: bool
    # What to say if the stack's cloud identity works. Empty if it has none.
    identity: str
    portal_backend: facts.BackendFact
    portal_lock: facts.Lock
    state_was_in_portal: bool
    last_seen: facts.SeenState | None
    last_plan: facts.LastRun
    last_apply: facts.LastRun
    probes: list[facts.Probe]


class DriftTask(Struct, frozen=True, tag=True):
    pass


class DrillTask(Struct, frozen=True, tag=True):
    serial: int
    old_secrets: set[str]


class ProbesTask(Struct, frozen=True, tag=True):
    pass


Task = (
    PlanTask
    | ApplyTask
    | RehearsalTask
    | OperationTask
    | RepairTask
    | DoctorTask
    | DriftTask
    | DrillTask
    | ProbesTask
)


class Spec(Struct, frozen=True):
    phase: Phase
    run: RunSpec
    stack: StackSpec
    limits: Limits
    source: Source
    # For a plan, which also verifies an apply, and for the job's own phase.
    variables: dict[Phase, list[Variable]]
    secrets: Secrets
    task: Task
