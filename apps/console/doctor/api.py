from datetime import datetime
from typing import Any, Literal

import msgspec
from ninja import Field, Schema

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Router
from apps.core.errors import Conflict
from apps.doctor.selectors import Examination, examination_of, latest_examination
from apps.doctor.services import REPORTS_KEPT
from apps.runs.selectors import run_get
from iacportal.tf.doctor.report import Group, Status

router = Router()


class EvidenceOut(Schema):
    text: str
    file: str = Field(description="From the stack's folder; empty if there is none")
    line: int | None


class DoctorCheckOut(Schema):
    id: str
    group: Group
    title: str
    status: Status
    summary: str
    evidence: list[EvidenceOut]
    fix: str


class DoctorOut(Schema):
    version: int = Field(description="Of the report's format")
    run: int
    commit: str
    checked_at: datetime
    status: Literal["pass", "warn", "fail"]
    counts: dict[Status, int]
    checks: list[DoctorCheckOut]
    inventory: dict[str, Any] = Field(description="Modules, providers, backend and variables")


@router.get("/stacks/{slug}/doctor", response=DoctorOut)
def get_latest_report(request: ApiRequest, slug: str) -> dict[str, object]:
    """The doctor's latest report on the stack."""
    if examination := latest_examination(request.auth.stack(slug)):
        return _described(examination)
    raise Conflict(
        f"The doctor has not examined {slug} yet. Start a run of the kind `doctor`.",
        code="no_report",
    )


@router.get("/runs/{run_id}/doctor", response=DoctorOut)
def get_report(request: ApiRequest, run_id: int) -> dict[str, object]:
    if examination := examination_of(run_get(request.auth, run_id)):
        return _described(examination)
    raise Conflict(
        f"Run {run_id} has no report. Only a stack's last {REPORTS_KEPT} finished doctor runs do.",
        code="no_report",
    )


def _described(examination: Examination) -> dict[str, object]:
    run, report = examination.run, examination.report
    return {
        **msgspec.to_builtins(report),
        "run": run.pk,
        "commit": run.commit,
        "checked_at": run.ended_at,
        "status": report.status,
        "counts": examination.counts,
    }
