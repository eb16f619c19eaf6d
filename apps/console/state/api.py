from datetime import datetime
from typing import Any, Literal

import msgspec
from django.db.models import QuerySet
from ninja import Field, Query, Schema, Status

from apps.console.runs.api.schemas import RunOut
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Body, Router
from apps.console.shared.paging import Stored
from apps.core.errors import Conflict
from apps.drills.models import Drill
from apps.drills.selectors import drill_of, drills_of
from apps.drills.services import drill_request
from apps.plans.models import GeneratedConfig
from apps.plans.selectors import generated_config_of
from apps.runs.models import Run
from apps.runs.selectors import run_get
from apps.states.comparing import PAGE_SIZE, state_compare
from apps.states.history import history_of
from apps.states.models import StateVersion
from iacportal.tf.states.comparison import Action
from iacportal.tf.states.drill import MAX_LISTED

router = Router()

_LISTED = 100


class StatePageQuery(Schema):
    page: int = Field(1, ge=1, le=1_000_000)

    def cut(self, rows: QuerySet[Stored]) -> QuerySet[Stored]:
        return rows[(self.page - 1) * _LISTED : self.page * _LISTED]


class StateVersionOut(Schema):
    id: int
    serial: int
    lineage: str
    size: int = Field(description="In bytes")
    created_at: datetime
    is_snapshot: bool = Field(description="A copy of the stack's own backend")
    pruned_at: datetime | None = Field(description="When retention removed its content")


class StateHistoryOut(StateVersionOut):
    run: int | None = Field(alias="run_id", description="That wrote it, or that only saw it")
    written_outside: bool = Field(description="Its run only saw it")
    lineage_changed: bool


class StateComparisonQuery(StatePageQuery):
    before: int | None = Field(
        None, description="A version's ID; by default the one before `after`"
    )
    after: int | None = Field(None, description="A version's ID; by default the newest")


class StateDifferenceOut(Schema):
    address: str
    action: Action
    notes: list[str]
    rows: list[dict[str, Any]] = Field(description="As in a run's changes")
    rows_left_out: int


class StateComparisonOut(Schema):
    before: StateVersionOut
    after: StateVersionOut
    counts: dict[Action, int]
    differences: list[StateDifferenceOut] = Field(description=f"{PAGE_SIZE} to a page")
    next_page: int | None


class DrillIn(Body):
    version: int | None = Field(None, description="A version's ID; by default the newest")


class DrillOut(Schema):
    run: int = Field(alias="run_id")
    status: str = Field(alias="run.status")
    ended_at: datetime | None = Field(alias="run.ended_at")
    version: StateVersionOut
    outcome: Literal["", "matches", "incomplete", "differs", "failed"]


class LackOut(Schema):
    address: str
    is_replacement: bool = Field(description="The version has an earlier object at this address")


class DrillReportOut(Schema):
    resource_count: int
    difference_count: int
    differences: list[StateDifferenceOut] = Field(description=f"The first {MAX_LISTED}")
    current_serial: int
    lack_count: int
    lacks: list[LackOut] = Field(description="What the current state manages, and it does not")


class DrillDetailOut(DrillOut):
    report: DrillReportOut | None

    @staticmethod
    def resolve_report(drill: Drill) -> object:
        return msgspec.to_builtins(drill.report)


class GeneratedConfigOut(Schema):
    text: str
    hides_secrets: bool = Field(description="Some values must be filled in before it is used")
    is_cut: bool


@router.get("/stacks/{slug}/state/versions", response=list[StateHistoryOut])
def list_state_versions(
    request: ApiRequest, slug: str, query: Query[StatePageQuery]
) -> QuerySet[StateVersion]:
    """Newest first, 100 to a page. Their content is never served."""
    return query.cut(history_of(request.auth.stack(slug)))


@router.get("/stacks/{slug}/state/comparison", response=StateComparisonOut)
def compare_state_versions(
    request: ApiRequest, slug: str, query: Query[StateComparisonQuery]
) -> dict[str, object]:
    """What differs between two versions, masked. Each call is an audit event."""
    stack = request.auth.stack(slug)
    compared = state_compare(
        actor=request.auth.actor, stack=stack, before_id=query.before, after_id=query.after
    )
    return {
        "before": compared.before,
        "after": compared.after,
        "counts": compared.diff.counts,
        "differences": msgspec.to_builtins(compared.diff.page(query.page, PAGE_SIZE)),
        "next_page": query.page + 1 if query.page * PAGE_SIZE < len(compared.diff) else None,
    }


@router.get("/stacks/{slug}/drills", response=list[DrillOut])
def list_drills(request: ApiRequest, slug: str, query: Query[StatePageQuery]) -> QuerySet[Drill]:
    """Newest first, 100 to a page."""
    return query.cut(drills_of(request.auth.stack(slug)))


@router.post("/stacks/{slug}/drills", response={201: RunOut})
def start_drill(request: ApiRequest, slug: str, body: DrillIn) -> Status[Run]:
    """Try a version against reality, in a scratch copy."""
    stack = request.auth.stack(slug)
    return Status(
        201, drill_request(actor=request.auth.actor, stack=stack, version_id=body.version)
    )


@router.get("/runs/{run_id}/drill", response=DrillDetailOut)
def get_drill(request: ApiRequest, run_id: int) -> Drill:
    if drill := drill_of(run_get(request.auth, run_id)):
        return drill
    raise Conflict(f"Run {run_id} is not a recovery drill.", code="no_drill")


@router.get("/runs/{run_id}/generated-config", response=GeneratedConfigOut)
def get_generated_config(request: ApiRequest, run_id: int) -> GeneratedConfig:
    if generated := generated_config_of(run_get(request.auth, run_id)):
        return generated
    raise Conflict(
        f"Run {run_id} has generated nothing. That takes a run with `generate_config`, of code "
        "with an `import` block whose resource is not declared.",
        code="nothing_generated",
    )
