from django.db.models import QuerySet
from ninja import Field, Schema

from apps.approvals import batches
from apps.approvals.due import recount_visible
from apps.console.runs.api.schemas import EarlierRejectionOut
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Body, Error, Router
from apps.plans.grouping import Difference, Group
from apps.rollouts.holds import approval_warnings
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.selectors import run_get
from apps.stacks.permissions import Access

router = Router()


class BatchListedOut(Schema):
    repository: str
    commit: str
    subject: str
    plans: int
    run: int = Field(description="One of its runs, for `/runs/{run_id}/batch`")


class BatchRunOut(Schema):
    run: int
    stack: str
    environment: str
    status: Status


class BatchPlanOut(BatchRunOut):
    digest: str
    required: int = Field(description="How many approvals it needs")
    counted: list[str] = Field(description="Whose approvals count now")
    missing: str = Field(description="What the quorum lacks; empty if it holds")
    acknowledge: list[str] = Field(description="The rules that an approval must acknowledge")
    rotating: list[str] = Field(description="Secrets whose values may change before the apply")
    earlier_rejections: list[EarlierRejectionOut]
    obstacle: str = Field(description="Why you cannot approve it, if that is plain already")
    approval_warning: str = Field(description="Empty unless it applies with no further request")


class BatchPlaceOut(Schema):
    subject: str
    attribute: str
    is_context: bool = Field(description="The plan leaves this value as it is")


class BatchValueOut(Schema):
    before: str | None
    after: str | None


class BatchVariantOut(BatchValueOut):
    stacks: list[str]


class BatchDifferenceOut(BatchPlaceOut):
    shown: BatchValueOut = Field(description="In every stack that `others` does not name")
    others: list[BatchVariantOut]


class BatchGroupOut(Schema):
    shown_run: int = Field(description="Its `/changes` stand for the group's")
    plans: list[BatchPlanOut]
    differences: list[BatchDifferenceOut]
    not_comparable: list[BatchPlaceOut] = Field(description="Masked, so they may differ")
    outliers: list[str] = Field(description="Stacks alone with a value on which most agree")
    departures: list[str] = Field(description="How it differs from the first group")


class BatchOddOneOut(BatchPlanOut):
    reasons: list[str]


class BatchReviewOut(Schema):
    groups: list[BatchGroupOut]
    odd_ones: list[BatchOddOneOut]
    left_out: int = Field(description="Waiting plans beyond the limit")
    not_waiting: list[BatchRunOut]


class BatchOut(BatchReviewOut):
    repository: str
    commit: str


class BatchSignatureIn(Body):
    run: int = Field(ge=1, lt=2**63)
    digest: str
    acknowledge: list[str] = []


class BatchApprovalIn(Body):
    signatures: list[BatchSignatureIn] = Field(min_length=1, max_length=batches.MOST_PLANS)
    reason: str = ""


class BatchRefusalOut(Error):
    run: int


class BatchOutcomeOut(Schema):
    approved: list[int]
    refused: list[BatchRefusalOut]


@router.get("/batches", response=list[BatchListedOut])
def list_batches(request: ApiRequest) -> list[dict[str, object]]:
    """The newest commits of which several plans need approval."""
    listed = batches.batches_of(request.auth, recount_visible(request.auth))
    return [each._asdict() for each in listed]


@router.get("/runs/{run_id}/batch", response=BatchOut)
def get_batch(request: ApiRequest, run_id: int) -> dict[str, object]:
    """The waiting plans of this run's commit, grouped by the change that they make."""
    run = run_get(request.auth, run_id)
    review = review_out(request.auth, batches.plans_of_commit(request.auth, run))
    return {"repository": run.stack.repository.name, "commit": run.commit, **review}


@router.post("/runs/{run_id}/batch/approvals", response=BatchOutcomeOut)
def approve_batch(request: ApiRequest, run_id: int, body: BatchApprovalIn) -> dict[str, object]:
    """Approve plans of this run's commit, each by its digest. Always look at `refused`."""
    plans = batches.plans_of_commit(request.auth, run_get(request.auth, run_id))
    return sign(request.auth, plans, body)


def review_out(access: Access, plans: QuerySet[Run]) -> dict[str, object]:
    review = batches.joint_review(access, plans)
    runs = review.runs
    warnings = approval_warnings(runs)
    shown = {
        run: _plan(review, run) | {"approval_warning": warnings.get(run.pk, "")} for run in runs
    }
    return {
        "groups": [_group(group, shown) for group in review.groups],
        "odd_ones": [{**shown[odd.run], "reasons": odd.reasons} for odd in review.odd_ones],
        "left_out": review.left_out,
        "not_waiting": list(map(run_out, review.not_waiting)),
    }


def sign(access: Access, plans: QuerySet[Run], body: BatchApprovalIn) -> dict[str, object]:
    outcomes = batches.batch_approve(
        access=access,
        plans=plans,
        signatures=[batches.Signature(**each.model_dump()) for each in body.signatures],
        reason=body.reason,
    )
    return {
        "approved": [each.run for each in outcomes if not each.refusal],
        "refused": [
            {"run": each.run, "code": each.refusal.code, "detail": each.refusal.detail}
            for each in outcomes
            if each.refusal
        ],
    }


def run_out(run: Run) -> dict[str, object]:
    stack = run.stack
    return {
        "run": run.pk,
        "stack": stack.slug,
        "environment": stack.environment.slug,
        "status": run.status,
    }


def _plan(review: batches.JointReview, run: Run) -> dict[str, object]:
    quorum = review.quorums[run.pk]
    return {
        **run_out(run),
        "digest": run.digest,
        "required": quorum.required,
        "counted": [approval.user_name for approval in quorum.counted],
        "missing": quorum.problem,
        "acknowledge": review.rules[run.pk],
        "rotating": run.sealed_plan.manifest.rotating_variables,
        "earlier_rejections": review.rejections[run.pk],
        "obstacle": review.obstacles[run.pk],
    }


def _group(group: Group, plans: dict[Run, dict[str, object]]) -> dict[str, object]:
    return {
        "shown_run": group.runs[0].pk,
        "plans": [plans[run] for run in group.runs],
        "differences": list(map(_difference, group.differences)),
        "not_comparable": [place._asdict() for place in group.masked],
        "outliers": sorted(run.stack.slug for run in group.outliers),
        "departures": group.departures,
    }


def _difference(difference: Difference) -> dict[str, object]:
    others = [
        {**value._asdict(), "stacks": [run.stack.slug for run in runs]}
        for value, runs in difference.others.items()
    ]
    return {**difference.place._asdict(), "shown": difference.shown._asdict(), "others": others}
