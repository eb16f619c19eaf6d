"""The chain of stacks through which a change is promoted."""

from datetime import datetime

from ninja import Field, Schema

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Router
from apps.promotions.chain import Link, chain_of
from apps.promotions.standing import StandingStatus, standing_of
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.selectors import run_get
from apps.stacks.services.promotion import first_stack_shown

router = Router()


class RunPromotionOut(Schema):
    promoted_from: str | None
    status: StandingStatus | None = Field(None, description="Null if nothing was to be compared")
    verified_in: int | None = Field(None, description="The first stack's run with the same code")


class ChainRunOut(Schema):
    run: int = Field(alias="pk")
    status: Status
    mode: Run.Mode
    commit: str
    ended_at: datetime | None


class ChainLinkOut(Schema):
    stack: str = Field(alias="stack.slug")
    environment: str = Field(alias="stack.environment.slug")
    archived_at: datetime | None = Field(alias="stack.archived_at")
    promoted_from: str | None
    applied: ChainRunOut | None = Field(description="Its last apply")
    verification: str | None = Field(alias="verdict", description="Of that apply")
    plan: ChainRunOut | None = Field(description="Its latest plan, unless that is `applied`")
    status: StandingStatus | None = Field(
        None, alias="standing.status", description="Of that plan, while it waits or is blocked"
    )


@router.get("/stacks/{slug}/promotion", response=list[ChainLinkOut])
def get_chain(request: ApiRequest, slug: str) -> list[Link]:
    """The stacks before it, itself, and those after it. Empty if it is in no chain."""
    return chain_of(request.auth, request.auth.stack(slug))


@router.get("/runs/{run_id}/promotion", response=RunPromotionOut)
def get_run_promotion(request: ApiRequest, run_id: int) -> dict[str, object]:
    """Where the plan stands now. Its findings stay as they were when it was made."""
    run = run_get(request.auth, run_id)
    standing = standing_of(request.auth, run)
    found = {"status": standing.status, "verified_in": standing.verified_in} if standing else {}
    return {"promoted_from": first_stack_shown(request.auth, run.stack), **found}
