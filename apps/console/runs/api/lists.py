from datetime import date, datetime

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from ninja import Field, Query, Schema

from apps.approvals.again.equal import repeats_marked
from apps.approvals.due import Recount, recount_visible
from apps.approvals.emergencies import emergencies_open
from apps.approvals.selectors import runs_to_apply, runs_to_approve
from apps.console.audit.search import EARLIEST, LATEST
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Router
from apps.core.errors import Invalid
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.permissions import Access

router = Router()

_LOOKUPS = {
    "kind": "kind__in",
    "commit": "commit__startswith",
    "since": "created_at__date__gte",
    "until": "created_at__date__lte",
    "stack": "stack__slug",
    "environment": "stack__environment__slug",
    "team": "stack__owner_team__name",
}


class StackRunsQuery(Paging):
    status: list[Status] = Field([], description="Repeat it for any of several")
    kind: list[Run.Kind] = Field([], description="Repeat it for any of several")
    requester: str = Field("", description="The username, now or at the time, in any case")
    commit: str = Field("", description="Its hash, or the start of it")
    since: date | None = Field(None, ge=EARLIEST, le=LATEST, description="The first day")
    until: date | None = Field(None, ge=EARLIEST, le=LATEST, description="Inclusive")
    waiting_for_me: bool = Field(False, description="Those that you can approve or apply now")
    open_emergency: bool = Field(False, description="Emergencies that await their review")


class RunsQuery(StackRunsQuery):
    stack: str = ""
    environment: str = ""
    team: str = ""


class ListedRunOut(Schema):
    id: int
    stack: str = Field(alias="stack.slug")
    environment: str = Field(alias="stack.environment.slug")
    kind: Run.Kind
    mode: Run.Mode
    status: Status
    emergency: bool = Field(alias="is_emergency")
    requester: str = Field(alias="requester_name")
    reason: str
    ref: str = Field(description="Empty unless it previews another ref than the tracked branch")
    uploaded: bool = Field(alias="is_uploaded", description="It previews uploaded code")
    commit: str
    summary: dict[str, int] | None
    approved_before: int | None = Field(None, description="An equal plan that you approved")
    created_at: datetime
    ended_at: datetime | None


@router.get("/runs", response=list[ListedRunOut])
def list_runs(request: ApiRequest, response: HttpResponse, query: Query[RunsQuery]) -> list[Run]:
    """Newest first. Days are those on which runs were asked for, in the portal's time zone."""
    recount = recount_visible(request.auth)
    runs = query.cut(_matching(request.auth, query, recount), request, response)
    return repeats_marked(request.auth, recount.moved(runs))


@router.get("/stacks/{slug}/runs", response=list[ListedRunOut])
def list_stack_runs(
    request: ApiRequest, response: HttpResponse, slug: str, query: Query[StackRunsQuery]
) -> list[Run]:
    """Newest first."""
    stack, recount = request.auth.stack(slug), recount_visible(request.auth)
    runs = _matching(request.auth, query, recount).filter(stack=stack)
    return repeats_marked(request.auth, recount.moved(query.cut(runs, request, response)))


def _matching(access: Access, query: StackRunsQuery, recount: Recount) -> QuerySet[Run]:
    if query.since and query.until and query.until < query.since:
        raise Invalid("This is before `since`. Swap the two.", field="until")
    chosen = {_LOOKUPS[name]: value for name, value in query if name in _LOOKUPS and value}
    runs = runs_visible(access).filter(**chosen)
    if query.status:
        runs = runs.filter(recount.status_in(*query.status))
    if name := query.requester:
        runs = runs.filter(Q(requester__username__iexact=name) | Q(requester_name__iexact=name))
    if query.waiting_for_me:
        waiting = Q(pk__in=runs_to_apply(access, recount).values("pk"))
        if access.actor.is_person:
            waiting |= Q(pk__in=runs_to_approve(access, recount).values("pk"))
        runs = runs.filter(waiting)
    return emergencies_open(runs) if query.open_emergency else runs
