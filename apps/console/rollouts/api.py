from datetime import datetime

from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.console.batches import api as reviews
from apps.console.rollouts.board import Board
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Error, Router
from apps.rollouts import applying, planning
from apps.rollouts.models import MOST_AT_ONCE, USUALLY_AT_ONCE, Batch
from apps.rollouts.progress import Stage
from apps.rollouts.selectors import batch_get, batches_visible, plans_in
from apps.runs.selectors import run_get

router = Router()


class BatchIn(Body):
    stacks: list[str] = Field([], description=f"From 1 to {planning.MOST_STACKS} names")
    reason: str = ""


class BatchApplyIn(Body):
    at_once: int = Field(USUALLY_AT_ONCE, description=f"From 1 to {MOST_AT_ONCE}")
    keep_going: bool = Field(False, description="After a failure, apply what does not follow it")


class BatchHeadOut(Schema):
    id: int
    reason: str
    commit: str = Field(description="Empty if someone chose its stacks")
    created_by: str
    created_at: datetime
    state: Batch.State
    note: str = Field(description="Why it stopped")
    started_by: str | None
    at_once: int
    keep_going: bool


class BatchStackOut(reviews.BatchRunOut):
    stage: Stage
    waits_for: list[str] = Field(description="Stacks of the batch that go first and are not done")
    held_by: list[str] = Field(description="Those of them that the batch cannot apply")
    note: str


class BatchProgressOut(BatchHeadOut):
    plans: list[BatchStackOut] = Field(description="Those that you can see, in order")


class BatchStackRefusalOut(Error):
    stack: str


class BatchPlannedOut(BatchProgressOut):
    refused: list[BatchStackRefusalOut]


@router.get("/batches/numbered", response=list[BatchHeadOut])
def list_numbered_batches(
    request: ApiRequest, response: HttpResponse, query: Query[Paging]
) -> list[dict[str, object]]:
    """Those of chosen stacks, and those of a commit that someone started. The newest first."""
    return list(map(_head, query.cut(batches_visible(request.auth), request, response)))


@router.get("/batches/{batch_id}", response=BatchProgressOut)
def get_batch_progress(request: ApiRequest, batch_id: int) -> dict[str, object]:
    return _progress(request, batch_id)


@router.get("/batches/{batch_id}/review", response=reviews.BatchReviewOut)
def get_batch_review(request: ApiRequest, batch_id: int) -> dict[str, object]:
    """Its waiting plans, grouped by the change that they make."""
    access = request.auth
    return reviews.review_out(access, plans_in(access, batch_get(access, batch_id)))


@router.post("/batches/{batch_id}/approvals", response=reviews.BatchOutcomeOut)
def approve_numbered_batch(
    request: ApiRequest, batch_id: int, body: reviews.BatchApprovalIn
) -> dict[str, object]:
    """Approve plans of this batch, each by its digest. Always look at `refused`."""
    access = request.auth
    return reviews.sign(access, plans_in(access, batch_get(access, batch_id)), body)


@router.post("/batches/{batch_id}/apply", response=BatchProgressOut)
def apply_batch(request: ApiRequest, batch_id: int, body: BatchApplyIn) -> dict[str, object]:
    """Start or resume it. Each plan is applied as you, in order, once it is approved."""
    batch = batch_get(request.auth, batch_id)
    applying.batch_start(actor=request.auth.actor, batch=batch, **body.given())
    return _progress(request, batch_id)


@router.post("/runs/{run_id}/batch/apply", response=BatchProgressOut)
def apply_commit(request: ApiRequest, run_id: int, body: BatchApplyIn) -> dict[str, object]:
    """Give the plans of this run's commit a numbered batch, and start it."""
    run = run_get(request.auth, run_id)
    batch = applying.commit_start(actor=request.auth.actor, run=run, **body.given())
    return _progress(request, batch.pk)


@router.post("/batches/{batch_id}/stop", response=BatchProgressOut)
def stop_batch(request: ApiRequest, batch_id: int) -> dict[str, object]:
    """Applies that have started run to their end."""
    applying.batch_stop(actor=request.auth.actor, batch=batch_get(request.auth, batch_id))
    return _progress(request, batch_id)


@router.post("/batches/{batch_id}/plan", response=BatchPlannedOut)
def plan_batch_again(request: ApiRequest, batch_id: int) -> dict[str, object]:
    """Plan the stacks whose plans failed, went stale, or were blocked or canceled."""
    batch = batch_get(request.auth, batch_id)
    _, refused = planning.batch_plan_again(actor=request.auth.actor, batch=batch)
    return _planned(request, batch_id, refused)


@router.post("/batches", response={201: BatchPlannedOut})
def plan_batch(request: ApiRequest, body: BatchIn) -> Status[dict[str, object]]:
    """Plan these stacks as a new batch. Always look at `refused`."""
    actor = request.auth.actor
    batch, refused = planning.batch_plan(actor=actor, slugs=body.stacks, reason=body.reason)
    return Status(201, _planned(request, batch.pk, refused))


def _head(batch: Batch) -> dict[str, object]:
    same = ("id", "reason", "commit", "created_at", "state", "note", "at_once", "keep_going")
    return {
        **{name: getattr(batch, name) for name in same},
        "created_by": batch.creator_name,
        "started_by": batch.starter.username if batch.starter else None,
    }


def _progress(request: ApiRequest, batch_id: int) -> dict[str, object]:
    board = Board(request.auth, batch_get(request.auth, batch_id))
    plans = [
        {
            **reviews.run_out(place.run),
            "stage": place.stage,
            "waits_for": board.seen(place.waits_for),
            "held_by": board.seen(place.held_by),
            "note": board.note(place),
        }
        for place in board.rows
    ]
    return {**_head(board.batch), "plans": plans}


def _planned(
    request: ApiRequest, batch_id: int, refused: list[planning.Refusal]
) -> dict[str, object]:
    refusals = [{"stack": slug, "code": why.code, "detail": why.detail} for slug, why in refused]
    return {**_progress(request, batch_id), "refused": refusals}
