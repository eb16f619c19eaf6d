from datetime import datetime
from typing import Literal

from django.db import transaction
from django.db.models import Q
from django.http import HttpResponse, JsonResponse, QueryDict
from ninja import Field, Query, Schema, Status

from apps.accounts.models import Role
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import DEFAULT_PER_PAGE, link_page
from apps.console.shared.api.schemas import Body, Router
from apps.console.stacks.api.settings import FIRST_STACK
from apps.console.stacks.stack_list import Filters
from apps.core.errors import Invalid
from apps.drift.models import DriftStatus
from apps.drift.selectors import with_drift_status
from apps.fleet.survey import SCOPE_LOOKUPS
from apps.governance.metrics import StackMetrics, stack_metrics
from apps.retention.deleting import stack_delete
from apps.runs import lifecycle
from apps.stacks.models import Environment, Stack
from apps.stacks.permissions import Access
from apps.stacks.selectors import tag_names
from apps.stacks.services.promotion import UNSEEN_STACK
from apps.stacks.services.repositories import repository_find_or_add
from apps.stacks.services.stacks import stack_create

router = Router()


class StackIn(Body):
    slug: str
    environment: str
    repository: str = Field(description="The name of a repository, or its URL")
    branch: str = "main"
    path: str = "."
    engine: Stack.Engine = Stack.Engine.TOFU
    engine_version: str = ""
    description: str = ""
    workspace: str = "default"
    var_files: list[str] = []
    backend_files: list[str] = []
    watch_paths: list[str] = []
    documentation_paths: list[str] = []
    promoted_from: str | None = None
    state_mode: Stack.StateMode = Stack.StateMode.AUTO
    tags: list[str] = []
    parallelism: int | None = None
    before_plan: list[str] = []
    after_plan: list[str] = []


class StackOut(Schema):
    slug: str
    environment: str
    repository: str
    branch: str
    path: str
    engine: Stack.Engine
    engine_version: str
    description: str
    workspace: str
    var_files: list[str]
    backend_files: list[str]
    watch_paths: list[str]
    documentation_paths: list[str]
    promoted_from: str | None = Field(description=FIRST_STACK)
    state_mode: Stack.StateMode
    tags: list[str]
    archived_at: datetime | None
    drift: DriftStatus


class StacksQuery(Body):
    q: str = Field(
        "", max_length=200, description="Words in its name, description, path or repository"
    )
    status: lifecycle.Status | Literal["never"] | None = Field(None, description="Of its last run")
    drift: DriftStatus | None = None
    archived: bool | None = Field(None, description="Left out, both kinds are listed")
    environment: str = ""
    team: str = ""
    tag: str = ""
    page: int | None = Field(None, ge=1, le=1_000_000)
    per_page: int | None = Field(None, ge=1, le=1000)


class MetricsOut(Schema):
    plan_success_rate: float | None = Field(alias="plans.value")
    apply_success_rate: float | None = Field(alias="applies.value")
    lock_wait_seconds: float
    lock_wait_is_estimate: bool
    lock_timeouts: int
    replaces_applied: int


_COLUMNS = {
    **{name: name for name in StackOut.model_fields if name != "tags"},
    "environment": "environment__slug",
    "repository": "repository__url",
    "promoted_from": "promoted_from__slug",
}


@router.get("/stacks", response=list[StackOut])
def list_stacks(request: ApiRequest, query: Query[StacksQuery]) -> HttpResponse:
    """By name. It is complete unless it is paged; then a `Link` header names the next page."""
    chosen = {
        lookup: value for name, lookup in SCOPE_LOOKUPS.items() if (value := getattr(query, name))
    }
    stacks = request.auth.holds(Role.VIEWER) & Q(**chosen)
    if query.archived is not None:
        stacks &= Q(archived_at__isnull=not query.archived)
    if query.q or query.status or query.drift:
        stacks = Q(pk__in=_searched(stacks, query))
    if not (query.page or query.per_page):
        return JsonResponse(_described(request.auth, stacks), safe=False)
    page, size = query.page or 1, query.per_page or DEFAULT_PER_PAGE
    # One more than was asked for tells whether there is a next page.
    found = _described(request.auth, stacks, (page - 1) * size, page * size + 1)
    reply = JsonResponse(found[:size], safe=False)
    if len(found) > size:
        link_page(request, reply, page + 1)
    return reply


@router.post("/stacks", response={201: StackOut})
def create_stack(request: ApiRequest, body: StackIn) -> Status[dict[str, object]]:
    actor = request.auth.actor
    if (environment := Environment.objects.filter(slug=body.environment).first()) is None:
        raise Invalid(f"There is no environment named {body.environment}.", field="environment")
    request.auth.require(Role.ADMIN, environment)
    with transaction.atomic():
        stack = stack_create(
            actor=actor,
            environment=environment,
            repository=repository_find_or_add(actor=actor, name_or_url=body.repository),
            **body.model_dump(exclude={"environment", "repository"}),
        )
    return Status(201, _one(request.auth, stack))


@router.get("/stacks/{slug}", response=StackOut)
def get_stack(request: ApiRequest, slug: str) -> dict[str, object]:
    return _one(request.auth, request.auth.stack(slug))


@router.delete("/stacks/{slug}", response={204: None})
def delete_stack(request: ApiRequest, slug: str) -> Status[None]:
    """Only one that never had state. Its runs, variables and roles go with it."""
    stack_delete(actor=request.auth.actor, stack=request.auth.stack(slug))
    return Status(204, None)


@router.get("/stacks/{slug}/metrics", response=MetricsOut)
def get_metrics(request: ApiRequest, slug: str) -> StackMetrics:
    return stack_metrics(request.auth.stack(slug))


def _searched(stacks: Q, query: StacksQuery) -> list[int]:
    """By the page's own filters, which take archived stacks and the others in turn."""
    chosen = QueryDict(mutable=True)
    chosen.update(query.model_dump(include={"q", "status", "drift"}, exclude_none=True))
    found: list[int] = []
    for archived in ("false", "true"):
        chosen["archived"] = archived
        found += Filters(chosen, stacks).matches().values_list("pk", flat=True)
    return found


def _described(
    access: Access, stacks: Q, start: int = 0, end: int | None = None
) -> list[dict[str, object]]:
    """From bare columns: making models and validating them would take most of the time."""
    described = with_drift_status(Stack.objects.filter(stacks))
    rows = described.values_list("pk", *_COLUMNS.values())[start:end]
    tags = tag_names([row[0] for row in rows])
    found = [{**dict(zip(_COLUMNS, values, strict=True)), "tags": tags[pk]} for pk, *values in rows]
    promoted = [each for each in found if each["promoted_from"]]
    firsts = access.stacks().filter(slug__in={each["promoted_from"] for each in promoted})
    visible = set(firsts.values_list("slug", flat=True))
    for each in promoted:
        if each["promoted_from"] not in visible:
            each["promoted_from"] = UNSEEN_STACK
    return found


def _one(access: Access, stack: Stack) -> dict[str, object]:
    return _described(access, Q(pk=stack.pk))[0]
