from datetime import datetime
from typing import Any, Literal

from ninja import Field, Schema
from pydantic import AwareDatetime

from apps.approvals import orders
from apps.approvals.models import ApplyOrder, EmergencyReview
from apps.approvals.rejections import Rejection, earlier_rejections
from apps.approvals.triggers import starter_of
from apps.console.review.api.changes import FindingOut
from apps.console.runs.diagnosis import diagnosis_of
from apps.console.runs.later import Later
from apps.console.shared.api.schemas import Body
from apps.runs.hosts import RunHost, hosts_of
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.verification.selectors import verification_of
from iacportal.receipt import Starter
from iacportal.sandbox.egress.contacts import Verdict
from iacportal.tf.diagnosis import Diagnosis


class EarlierRejectionOut(Schema):
    run: int = Field(alias="decision.run_id")
    user: str = Field(alias="decision.user_name")
    reason: str = Field(alias="decision.reason")
    time: datetime = Field(alias="decision.created_at")
    repeated: int = Field(description="How many of that run's changes this one makes too")
    total: int = Field(description="How many changes that run had")


class RunIn(Body):
    kind: Literal["plan", "doctor", "drift", "probes"] = "plan"
    mode: Run.Mode = Run.Mode.NORMAL
    replace: list[str] = []
    ref: str = Field("", description="Any ref but the tracked branch makes a preview")
    reason: str = ""
    emergency: bool = Field(False, description="Takes one approver, and passes a freeze")
    targets: list[str] = Field([], description="Only for an emergency or a refresh-only plan")
    generate_config: bool = Field(False, description="For `import` blocks. It makes a preview")
    apply_when_approved: bool | None = Field(None, description="Null leaves it to the environment")


class DecisionOut(Schema):
    user: str = Field(alias="user_name")
    approves: bool
    digest: str
    acknowledged: list[str]
    reason: str
    created_at: datetime
    withdrawn_at: datetime | None


class ApplyProgressOut(Schema):
    done: list[str]
    failed: list[str]
    cut_short: list[str]
    not_started: list[str]


class DiagnosisOut(Schema):
    cause: str = Field(description="A stable ID, such as `lock_held`; `unknown` if none fits")
    title: str
    explanation: str
    steps: list[str]
    evidence: str = Field(description="The portal's own message, unless `diagnostics` show why")
    snippet: str = Field(description="HCL to paste, such as `import` blocks; often empty")
    progress: ApplyProgressOut | None = Field(description="For an apply that did not finish")


class EmergencyReviewOut(Schema):
    user: str = Field(alias="user_name")
    note: str
    created_at: datetime


class RunHostOut(Schema):
    host: str = Field(alias="contact.host")
    port: int | None = Field(alias="contact.port", description="Null if it was only looked up")
    verdict: Verdict = Field(alias="contact.verdict")
    phase: Job.Phase


class ApplyOrderOut(Schema):
    state: ApplyOrder.State
    by: str = Field(alias="user_name", description="Who gave or canceled it, or `portal`")
    changed_at: datetime
    problem: str = Field(description="Why the gate refused it")
    held: str = Field(description="What it waits for, if other stacks go first")

    @staticmethod
    def resolve_held(order: ApplyOrder) -> str:
        return hold.why if (hold := Later(order.run).hold) else ""


class StarterOut(Schema):
    name: str
    is_person: bool
    trigger: Literal["request", "approval", "environment", "schedule", "batch"]
    description: str


class RunOut(Schema):
    id: int
    stack: str = Field(alias="stack.slug")
    environment: str = Field(alias="stack.environment.slug")
    kind: Run.Kind
    mode: Run.Mode
    status: Status
    emergency: bool = Field(alias="is_emergency")
    emergency_review: EmergencyReviewOut | None = None
    targets: list[str]
    requester: str = Field(alias="requester_name")
    reason: str
    ref: str = Field(description="Empty unless it previews another ref than the tracked branch")
    uploaded: bool = Field(alias="is_uploaded", description="It previews uploaded code")
    commit: str
    engine: str
    engine_version: str
    engine_reason: str = Field(description="Why that version was chosen")
    digest: str | None
    summary: dict[str, int] | None
    findings: list[FindingOut]
    decisions: list[DecisionOut]
    earlier_rejections: list[EarlierRejectionOut] = Field(
        description="Of the same change, while this run waits"
    )
    apply_when_approved: bool = Field(description="By its own order, or by its environment's")
    not_before: datetime | None = Field(description="While its apply is scheduled")
    apply_order: ApplyOrderOut | None = Field(None, description="The latest order for later")
    started_by: StarterOut | None = Field(description="Of the latest attempt to apply it")
    error: str | None
    diagnostics: list[dict[str, Any]]
    diagnosis: DiagnosisOut | None
    verification: Literal["verified", "unverified", "failed"] | None
    hosts: list[RunHostOut] = Field(description="Where the environment lists or reports hosts")
    created_at: datetime
    ended_at: datetime | None

    @staticmethod
    def resolve_emergency_review(run: Run) -> EmergencyReview | None:
        return getattr(run, "emergency_review", None) if run.is_emergency else None

    @staticmethod
    def resolve_earlier_rejections(run: Run) -> list[Rejection]:
        return earlier_rejections(run)

    @staticmethod
    def resolve_apply_when_approved(run: Run) -> bool:
        order = orders.pending_order(run)
        return order.when_approved if order else orders.environment_will_order(run)

    @staticmethod
    def resolve_not_before(run: Run) -> datetime | None:
        return order.not_before if (order := orders.pending_order(run)) else None

    @staticmethod
    def resolve_started_by(run: Run) -> Starter | None:
        was_tried = any(job.phase == Job.Phase.APPLY for job in run.jobs.all())
        return starter_of(run) if was_tried else None

    @staticmethod
    def resolve_hosts(run: Run) -> list[RunHost]:
        return hosts_of(run.jobs.all())

    @staticmethod
    def resolve_digest(run: Run) -> str | None:
        return run.digest or None

    @staticmethod
    def resolve_error(run: Run) -> str | None:
        return run.error or None

    @staticmethod
    def resolve_diagnosis(run: Run) -> Diagnosis | None:
        return diagnosis_of(run)

    @staticmethod
    def resolve_verification(run: Run) -> str | None:
        return verification_of(run)


class DigestIn(Body):
    digest: str


class ApplyIn(DigestIn):
    apply_when_approved: bool = Field(False, description="Wait for the approvals that it lacks")
    not_before: AwareDatetime | None = Field(None, description="A time with its zone")


class ApprovalIn(DigestIn):
    acknowledge: list[str] = []
    reason: str = ""


class ReasonIn(Body):
    reason: str


class RepairIn(ReasonIn):
    lock_id: str = Field("", description="Needed if the repair releases a lock")
    emergency: bool = False


class NoteIn(Body):
    note: str
