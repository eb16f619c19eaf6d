"""What a run's page shows beside its diff."""

from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Field, Query, Schema

from apps.approvals import gate
from apps.console.review.api.changes import FindingOut
from apps.console.runs.api.again import AgainOut
from apps.console.runs.api.schemas import DecisionOut
from apps.console.runs.panel import RunPanel
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Router
from apps.core.errors import Conflict
from apps.plans.models import Finding
from apps.plans.selectors import sealed_plan_of
from apps.runs.lifecycle import Status
from apps.runs.models import CommandRun, Job, Transition
from apps.runs.selectors import run_get

router = Router()


class DiscountedOut(Schema):
    user: str
    why: str


class RunApprovalsOut(Schema):
    required: int = Field(alias="quorum.required")
    counted: list[str] = Field(description="Whose approvals count now")
    discounted: list[DiscountedOut] = Field(description="Approvals that stand and do not count")
    missing: str = Field(description="Empty if nothing is, or if the run no longer waits")
    acknowledge: list[str] = Field(alias="review_rules", description="What an approval must name")
    decisions: list[DecisionOut]
    again: AgainOut | None = Field(description="If you approved an earlier plan with these changes")

    @staticmethod
    def resolve_counted(panel: RunPanel) -> list[str]:
        return [
            decision.user_name
            for decision, why_not in panel.decisions_explained
            if decision.approves and not decision.withdrawn_at and not why_not
        ]

    @staticmethod
    def resolve_discounted(panel: RunPanel) -> list[dict[str, str]]:
        return [{"user": d.user_name, "why": why} for d, why in panel.decisions_explained if why]

    @staticmethod
    def resolve_missing(panel: RunPanel) -> str:
        return panel.quorum.problem if panel.run.is_undecided else ""


class GateCheckOut(Schema):
    key: str = Field(alias="rule.key")
    label: str = Field(alias="rule.label")
    result: Literal["pass", "fail", "pending"]
    problem: str | None = Field(description="Null until a worker has made the check")
    by_worker: bool
    checked_at: datetime | None


class RunCommitOut(Schema):
    id: str
    author: str = Field(alias="author_name")
    time: datetime
    subject: str


class RunTargetOut(Schema):
    state_address: str = Field(alias="run.state_address")
    commits: list[RunCommitOut] = Field(description="The stack's since its last apply")
    credentials: list[str] | None = Field(description="Names for the apply, while the run waits")
    rotating: list[str] = Field(description="Secrets whose values may change before the apply")

    @staticmethod
    def resolve_commits(panel: RunPanel) -> list[dict[str, str]]:
        return plan.commits if (plan := sealed_plan_of(panel.run)) else []

    @staticmethod
    def resolve_rotating(panel: RunPanel) -> list[str]:
        return plan.manifest.rotating_variables if (plan := sealed_plan_of(panel.run)) else []

    @staticmethod
    def resolve_credentials(panel: RunPanel) -> list[str] | None:
        return panel.credentials if panel.run.is_undecided else None


class TransitionOut(Schema):
    status: Status
    time: datetime
    actor: str = Field(alias="actor_name")
    note: str


class RunJobOut(Schema):
    phase: Job.Phase
    state: Job.State
    steps: list[dict[str, Any]] = Field(description="As last reported")
    resources: list[dict[str, Any]] = Field(alias="progress", description="As last reported")
    lock_wait_seconds: float
    created_at: datetime
    started_at: datetime | None = Field(alias="claimed_at")
    ended_at: datetime | None


class RunCommandOut(Schema):
    stage: CommandRun.Stage
    command: str
    status: CommandRun.Status
    exit_code: int | None = Field(description="Null unless it ended by itself")
    seconds: float
    output: str = Field(description="Scrubbed. Of a long one, the start and the end")


class RunFindingsQuery(Paging):
    level: Finding.Level | None = None
    rule: str = ""


@router.get("/runs/{run_id}/approvals", response=RunApprovalsOut)
def get_approvals(request: ApiRequest, run_id: int) -> RunPanel:
    """Every decision, and what the quorum still lacks."""
    return RunPanel.of(request.auth, run_id)


@router.get("/runs/{run_id}/target", response=RunTargetOut)
def get_target(request: ApiRequest, run_id: int) -> RunPanel:
    """Which state the run writes, with which credentials, and for which commits."""
    return RunPanel.of(request.auth, run_id)


@router.get("/runs/{run_id}/gate", response=list[GateCheckOut])
def get_gate(request: ApiRequest, run_id: int) -> list[gate.Check]:
    """The checklist of a run that waits to be approved or applied."""
    panel = RunPanel.of(request.auth, run_id)
    run = panel.run
    if not run.is_undecided:
        raise Conflict(
            f"Run {run.pk} is not at the gate: its status is “{run.get_status_display()}”. "
            f"{run.error}".strip(),
            code="wrong_status",
        )
    return panel.checks


@router.get("/runs/{run_id}/transitions", response=list[TransitionOut])
def list_transitions(request: ApiRequest, run_id: int) -> list[Transition]:
    """Oldest first."""
    return RunPanel.of(request.auth, run_id).transitions


@router.get("/runs/{run_id}/jobs", response=list[RunJobOut])
def list_run_jobs(request: ApiRequest, run_id: int) -> QuerySet[Job]:
    """The plan and each attempt to apply it, with their progress."""
    return run_get(request.auth, run_id).jobs.all()


@router.get("/runs/{run_id}/commands", response=list[RunCommandOut])
def list_run_commands(request: ApiRequest, run_id: int) -> QuerySet[CommandRun]:
    """The stack's `before_plan` and `after_plan` commands, once the job that ran them has ended."""
    return run_get(request.auth, run_id).commands.all()


@router.get("/runs/{run_id}/findings", response=list[FindingOut])
def list_findings(
    request: ApiRequest, response: HttpResponse, run_id: int, query: Query[RunFindingsQuery]
) -> list[Finding]:
    """Gravest first."""
    chosen = query.model_dump(include={"level", "rule"}, exclude_defaults=True)
    return query.cut(run_get(request.auth, run_id).findings.filter(**chosen), request, response)
