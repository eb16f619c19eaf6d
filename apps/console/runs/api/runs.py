from django.http import HttpResponse, StreamingHttpResponse
from ninja import Query, Status

from apps.accounts.models import Role
from apps.accounts.permissions import require_scope_allows
from apps.approvals import ordering
from apps.approvals import services as approvals
from apps.approvals.emergencies import emergency_review
from apps.console.review.api.changes import ChangesOut, ChangesQuery, review_json
from apps.console.runs.api.schemas import (
    ApplyIn,
    ApprovalIn,
    NoteIn,
    ReasonIn,
    RepairIn,
    RunIn,
    RunOut,
)
from apps.console.runs.panel import RunPanel
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Router, replying
from apps.core.errors import Invalid
from apps.repairs.services import repair_request_as_typed
from apps.runs import services as runs
from apps.runs.checks import check_request
from apps.runs.logs import log_text
from apps.runs.models import Run
from apps.runs.selectors import run_get
from apps.verification.services import probe_check_request

router = Router()


@router.post("/stacks/{slug}/runs", response={201: RunOut})
def start_run(request: ApiRequest, slug: str, body: RunIn) -> Status[Run]:
    stack = request.auth.stack(slug)
    actor, kind = request.auth.actor, Run.Kind(body.kind)
    if kind == Run.Kind.PLAN:
        options = body.model_dump(exclude={"kind"})
        return Status(201, ordering.plan_request_with_order(actor=actor, stack=stack, **options))
    if for_plans := body.model_dump(exclude={"kind", "reason"}, exclude_defaults=True):
        raise Invalid("Only a plan takes this. Leave it out.", field=min(for_plans))
    if kind == Run.Kind.PROBES:
        return Status(201, probe_check_request(actor=actor, stack=stack, reason=body.reason))
    return Status(201, check_request(actor=actor, stack=stack, kind=kind, reason=body.reason))


@router.post("/stacks/{slug}/repairs", response={201: RunOut})
def start_repair(request: ApiRequest, slug: str, body: RepairIn) -> Status[Run]:
    """Ask to release a dead apply's lock or to recover its state. Approve it like any run."""
    stack = request.auth.stack(slug)
    return Status(
        201, repair_request_as_typed(actor=request.auth.actor, stack=stack, **body.model_dump())
    )


@router.get("/runs/{run_id}", response=RunOut)
def get_run(request: ApiRequest, run_id: int) -> Run:
    return RunPanel.of(request.auth, run_id).run


@router.get("/runs/{run_id}/changes", response=ChangesOut)
def get_changes(request: ApiRequest, run_id: int, query: Query[ChangesQuery]) -> HttpResponse:
    """The masked diff and its findings. It is complete unless it is filtered or paged."""
    body = review_json(run_get(request.auth, run_id), query)
    return HttpResponse(body, content_type="application/json")


@router.get("/runs/{run_id}/log", response=None, openapi_extra=replying("text/plain"))
def get_log(request: ApiRequest, run_id: int) -> StreamingHttpResponse:
    """The scrubbed log so far, as plain text."""
    text = log_text(run_get(request.auth, run_id))
    return StreamingHttpResponse(text, content_type="text/plain; charset=utf-8")


@router.post("/runs/{run_id}/approvals", response={201: RunOut})
def approve(request: ApiRequest, run_id: int, body: ApprovalIn) -> Status[Run]:
    run = run_get(request.auth, run_id)
    return Status(
        201, approvals.run_approve(actor=request.auth.actor, run=run, **body.model_dump())
    )


@router.delete("/runs/{run_id}/approvals", response=RunOut)
def withdraw_approval(request: ApiRequest, run_id: int) -> Run:
    run = run_get(request.auth, run_id)
    require_scope_allows(request.auth.actor, Role.APPROVER)
    return approvals.approval_withdraw(actor=request.auth.actor, run=run)


@router.post("/runs/{run_id}/reject", response=RunOut)
def reject(request: ApiRequest, run_id: int, body: ReasonIn) -> Run:
    run = run_get(request.auth, run_id)
    return approvals.run_reject(actor=request.auth.actor, run=run, reason=body.reason)


@router.post("/runs/{run_id}/apply", response=RunOut)
def apply(request: ApiRequest, run_id: int, body: ApplyIn) -> Run:
    """Now, or in place of any earlier order for later."""
    run = run_get(request.auth, run_id)
    return ordering.apply_order(actor=request.auth.actor, run=run, **body.given())


@router.delete("/runs/{run_id}/apply", response=RunOut)
def cancel_apply_order(request: ApiRequest, run_id: int) -> Run:
    """Call off an apply that waits for its time or for approval. The run keeps its approvals."""
    return ordering.order_cancel(actor=request.auth.actor, run=run_get(request.auth, run_id))


@router.post("/runs/{run_id}/cancel", response=RunOut)
def cancel(request: ApiRequest, run_id: int) -> Run:
    return runs.run_cancel(actor=request.auth.actor, run=run_get(request.auth, run_id))


@router.post("/runs/{run_id}/discard", response=RunOut)
def discard(request: ApiRequest, run_id: int) -> Run:
    """Throw away a plan that is waiting for people."""
    return runs.run_discard(actor=request.auth.actor, run=run_get(request.auth, run_id))


@router.post("/runs/{run_id}/kill", response=RunOut)
def kill(request: ApiRequest, run_id: int) -> Run:
    """End an engine that ignores a cancel. An apply loses whatever it has not yet saved."""
    return runs.run_kill(actor=request.auth.actor, run=run_get(request.auth, run_id))


@router.post("/runs/{run_id}/emergency-review", response=RunOut)
def review_emergency(request: ApiRequest, run_id: int, body: NoteIn) -> Run:
    """Close an emergency, as an approver who took no part in it."""
    run = run_get(request.auth, run_id)
    return emergency_review(actor=request.auth.actor, run=run, note=body.note)
