from datetime import datetime
from typing import Literal

import msgspec
from ninja import Field, Schema, Status

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Body, Router
from apps.core.errors import Conflict
from apps.runs.selectors import run_get
from apps.verification import probes
from apps.verification.applied import tally_of
from apps.verification.models import Probe
from apps.verification.results import probes_with_results
from apps.verification.selectors import probe_check_of, report_of, verification_of

router = Router()


class _ProbeSettings(Schema):
    name: str
    kind: Literal["http", "tcp", "dns"] = "http"
    target: str = Field(description="A URL, `HOST:PORT` or a name. It may hold `${output.NAME}`")
    expect_status: int = Field(200, description="HTTP only")
    expect_text: str = Field("", description="HTTP only")
    verify_tls: bool = Field(True, description="HTTP only")
    expect_address: str = Field("", description="DNS only")
    retries: int = 3
    pause_seconds: int = 5
    deadline_seconds: int = 60


class ProbeIn(Body, _ProbeSettings):
    pass


class ProbeOut(_ProbeSettings):
    id: int


class LastResultOut(Schema):
    run: int = Field(alias="run_id")
    at: datetime
    passed: bool = Field(alias="result.passed")
    detail: str = Field(alias="result.detail")


class ListedProbeOut(ProbeOut):
    last_result: LastResultOut | None = Field(description="Null until it has run as it is now")


class AppliedOut(Schema):
    address: str
    action: str
    status: Literal["failed", "cut_short", "not_started", "unconfirmed", "done"]


class UnsettledOut(Schema):
    address: str
    action: str
    attributes: list[str]
    reason: str


class ConvergenceOut(Schema):
    problem: str = Field(description="Why there is no fresh plan; empty if there is one")
    count: int = Field(description="Of resources that do not settle")
    unsettled: list[UnsettledOut] = Field(description="The first 100")
    changing_outputs: list[str]


class ProbeResultOut(Schema):
    name: str
    kind: str
    target: str
    passed: bool
    detail: str
    attempts: int


class ProbingOut(Schema):
    problem: str = Field(description="Why the probes could not be run")
    skipped_after_destroy: bool
    results: list[ProbeResultOut]


class ProbeCheckOut(Schema):
    passed: bool
    summary: str
    results: list[ProbeResultOut]


class VerificationOut(Schema):
    verdict: Literal["verified", "unverified", "failed"] | None = Field(
        description="Null unless the apply succeeded"
    )
    summary: str = ""
    counts: dict[str, int]
    resources: list[AppliedOut] = Field(description="Each approved change, trouble first")
    convergence: ConvergenceOut | None = None
    probing: ProbingOut | None = None


@router.get("/runs/{run_id}/verification", response=VerificationOut)
def get_verification(request: ApiRequest, run_id: int) -> dict[str, object]:
    """What became of each approved change, and what the fresh plan and the probes found."""
    run = run_get(request.auth, run_id)
    if (tally := tally_of(run)) is None:
        raise Conflict(f"Run {run_id} has no apply that has ended.", code="not_applied")
    applied = {"counts": tally.counts, "resources": tally.resources}
    report = report_of(run)
    found = {**msgspec.to_builtins(report), "summary": report.summary} if report else {}
    return {"verdict": verification_of(run), **applied, **found}


@router.get("/runs/{run_id}/probes", response=ProbeCheckOut)
def get_probe_check(request: ApiRequest, run_id: int) -> dict[str, object]:
    """What a run of the kind `probes` found."""
    if (check := probe_check_of(run_get(request.auth, run_id))) is None:
        raise Conflict(f"Run {run_id} is not a probe check that has finished.", code="no_report")
    found = check.probing
    return {"passed": not found.failed, "summary": found.headline, "results": found.results}


@router.get("/stacks/{slug}/probes", response=list[ListedProbeOut])
def list_probes(request: ApiRequest, slug: str) -> list[dict[str, object]]:
    return [
        {"id": probe.pk, **probes.settings_of(probe), "last_result": last}
        for probe, last in probes_with_results(request.auth.stack(slug))
    ]


@router.post("/stacks/{slug}/probes", response={201: ProbeOut})
def add_probe(request: ApiRequest, slug: str, body: ProbeIn) -> Status[Probe]:
    actor, stack = request.auth.actor, request.auth.stack(slug)
    return Status(201, probes.probe_save(actor=actor, stack=stack, values=body.model_dump()))


@router.put("/stacks/{slug}/probes/{probe_id}", response=ProbeOut)
def replace_probe(request: ApiRequest, slug: str, probe_id: int, body: ProbeIn) -> Probe:
    actor, stack = request.auth.actor, request.auth.stack(slug)
    return probes.probe_save(actor=actor, stack=stack, values=body.model_dump(), probe_id=probe_id)


@router.delete("/stacks/{slug}/probes/{probe_id}", response={204: None})
def delete_probe(request: ApiRequest, slug: str, probe_id: int) -> Status[None]:
    probes.probe_delete(actor=request.auth.actor, stack=request.auth.stack(slug), probe_id=probe_id)
    return Status(204, None)
