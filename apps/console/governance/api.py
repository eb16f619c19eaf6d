from datetime import date, datetime

from ninja import Field, Query, Schema

from apps.console.drift.api import ListedIncidentOut
from apps.console.governance.selection import Selection, select, select_by_query
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import CountedPageOut, CountedPaging
from apps.console.shared.api.schemas import Router
from apps.governance.catalogue import Direction, Unit, figure_get
from apps.runs.lifecycle import Status
from apps.runs.models import Run

router = Router()


class PeriodQuery(Schema):
    days: str = Field("", description="That many, up to today. 30 if no period is given")
    first: str = Field("", alias="from", description="The first day, like 2025-01-01")
    to: str = Field("", description="The last day, which is included")
    time_zone: str = Field("", description="Where days begin and end. The portal's by default")


class GovernanceQuery(PeriodQuery):
    environment: str = ""
    team: str = ""
    tag: str = ""


class BehindQuery(CountedPaging, GovernanceQuery):
    stack: str = Field("", description="One stack, in place of environment, team and tag")


class DaysOut(Schema):
    first: date
    last: date


class FigureOut(Schema):
    group: str
    title: str
    definition: str
    unit: Unit = Field(description="A ratio is from 0 to 1")
    good: Direction
    value: float | None = Field(description="Null without data")
    previous: float | None = Field(description="The value in the period before")
    sample: int = Field(description="How many of `sample_of` the value rests on")
    sample_of: str
    is_estimate: bool
    trend: list[float | None] = Field(description="One value for each of the report's `buckets`")


class RuleCountsOut(Schema):
    rule: str
    blocked: int
    acknowledged: int
    exempted: int
    exemptions_granted: int


class TriageCountOut(Schema):
    triage: str = Field(description="Empty for those not yet triaged")
    label: str
    incidents: int


class ApproverCountsOut(Schema):
    name: str
    approvals: int
    share: float | None = Field(description="Of the runs that reached their quorum")
    rejections: int


class StackFiguresOut(Schema):
    slug: str
    environment: str
    team: str
    plans: int
    plan_success_rate: float | None
    applies: int
    apply_success_rate: float | None
    lead_time_median: float | None
    lock_wait_total: float | None
    lock_wait_is_estimate: bool
    replaces_applied: int | None
    destroys_applied: int | None
    drift_open: int | None
    manual_changes: int | None
    policy_blocks: int | None
    emergencies: int | None


class AttentionReasonOut(Schema):
    text: str
    figure: str = Field(alias="figure_id")
    run: int | None = Field(alias="run_id")


class AttentionOut(Schema):
    slug: str
    environment: str
    reasons: list[AttentionReasonOut]


class GovernanceOut(Schema):
    period: DaysOut
    previous_period: DaysOut
    time_zone: str
    buckets: list[DaysOut]
    rolled_up_at: datetime | None = Field(description="Null if everything was read live")
    attention: list[AttentionOut] = Field(description="Gravest first")
    figures: dict[str, FigureOut]
    rules: list[RuleCountsOut]
    triage: list[TriageCountOut]
    approvers: list[ApproverCountsOut]
    stacks: list[StackFiguresOut]


class RunBehindOut(Schema):
    id: int
    stack: str = Field(alias="stack.slug")
    environment: str = Field(alias="stack.environment.slug")
    kind: Run.Kind
    status: Status
    emergency: bool = Field(alias="is_emergency")
    requester: str = Field(alias="requester_name")
    commit: str
    summary: dict[str, int] | None
    created_at: datetime
    ended_at: datetime | None


class BehindOut(CountedPageOut):
    runs: list[RunBehindOut] | None = Field(None, description="Null if it rests on incidents")
    incidents: list[ListedIncidentOut] | None = Field(None, description="Null if it rests on runs")


@router.get("/governance", response=GovernanceOut)
def get_governance(request: ApiRequest, query: Query[GovernanceQuery]) -> dict[str, object]:
    """Over the stacks that you may see."""
    return _report(select(request.auth, query.model_dump(by_alias=True)))


@router.get("/stacks/{slug}/figures", response=GovernanceOut)
def get_stack_figures(
    request: ApiRequest, slug: str, query: Query[PeriodQuery]
) -> dict[str, object]:
    """Read live."""
    return _report(select(request.auth, query.model_dump(by_alias=True), request.auth.stack(slug)))


@router.get("/governance/figures/{figure_id}/behind", response=BehindOut)
def list_behind_figure(
    request: ApiRequest, figure_id: str, query: Query[BehindQuery]
) -> dict[str, object]:
    """The runs that a figure rests on, or for drift the incidents."""
    figure = figure_get(figure_id)
    selection = select_by_query(request.auth, query.model_dump(by_alias=True))
    found = selection.behind(figure)
    return {figure.behind: found[query.window()], **query.paging(found.count())}


def _report(selection: Selection) -> dict[str, object]:
    report = selection.report()
    return {
        **vars(report),
        "previous_period": report.period.previous,
        "time_zone": report.period.time_zone,
        "buckets": report.period.buckets,
        "figures": {name: vars(each.figure) | vars(each) for name, each in report.readings.items()},
    }
