"""Scanning a repository for root modules, and adding them as stacks."""

from datetime import datetime

from django.db import transaction
from django.http import HttpResponse
from ninja import Field, Query, Schema, Status

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.bodies import Patch
from apps.console.shared.api.lookups import administered, environment_named, team_named
from apps.console.shared.api.paging import Paging
from apps.console.shared.api.schemas import Body, Router
from apps.console.stacks.api.settings import StackSettingsOut
from apps.core.errors import Conflict, Invalid
from apps.stacks.models import Repository, Scan, Stack
from apps.stacks.services.repositories import scan_request
from apps.stacks.services.stacks import MAX_STACKS_FROM_SCAN, stack_create_from_scan
from apps.stacks.suggestions import Suggestion, suggestions_for

router = Router()


class ScansQuery(Paging):
    branch: str | None = None
    status: Scan.Status | None = None


class ScanIn(Body):
    branch: str = "main"


class ScanOut(Schema):
    id: int
    repository: str = Field(alias="repository.name")
    branch: str
    status: str = Field(description="`queued`, `running`, `finished` or `failed`")
    commit: str
    error: str
    updated_at: datetime


class SuggestionsQuery(Paging):
    added: bool | None = Field(None, description="Whether a stack has this root module already")


class SuggestionOut(Schema):
    key: str
    path: str
    backend: str
    slug: str
    environment: str | None = Field(None, alias="environment.slug")
    var_file: str
    var_files: list[str] = Field(description="Those to choose from")
    existing: list[str] = Field(description="The stacks that have it already")

    @staticmethod
    def resolve_existing(suggestion: Suggestion) -> list[str]:
        return [stack.slug for stack in suggestion.existing]


class ChosenRoot(Patch):
    """What is left out is as suggested."""

    key: str
    slug: str = ""
    environment: str = ""
    var_file: str = ""


class ScannedStacksIn(Body):
    roots: list[ChosenRoot] = Field(min_length=1, max_length=MAX_STACKS_FROM_SCAN)
    engine: Stack.Engine = Stack.Engine.TOFU
    owner_team: str | None = None
    environment: str = Field("", description="For roots without one")


@router.get("/repositories/{repository_id}/scans", response=list[ScanOut])
def list_scans(
    request: ApiRequest, response: HttpResponse, repository_id: int, query: Query[ScansQuery]
) -> list[Scan]:
    """The newest first."""
    repository = administered(request, Repository.objects.all(), pk=repository_id)
    scans = repository.scans.filter(query.matching(branch="branch", status="status"))
    return query.cut(scans.defer("roots").order_by("-pk"), request, response)


@router.post("/repositories/{repository_id}/scans", response={201: ScanOut})
def start_scan(request: ApiRequest, repository_id: int, body: ScanIn) -> Status[Scan]:
    repository = administered(request, Repository.objects.all(), pk=repository_id)
    scan = scan_request(actor=request.auth.actor, repository=repository, **body.given())
    return Status(201, scan)


@router.get("/scans/{scan_id}", response=ScanOut)
def get_scan(request: ApiRequest, scan_id: int) -> Scan:
    return administered(request, Scan.objects.all(), pk=scan_id)


@router.get("/scans/{scan_id}/suggestions", response=list[SuggestionOut])
def list_suggestions(
    request: ApiRequest, response: HttpResponse, scan_id: int, query: Query[SuggestionsQuery]
) -> list[Suggestion]:
    suggestions = suggestions_for(_finished(request, scan_id))
    chosen = [each for each in suggestions if query.added in (None, bool(each.existing))]
    return query.cut(chosen, request, response)


@router.post("/scans/{scan_id}/stacks", response={201: list[StackSettingsOut]})
@transaction.atomic
def add_scanned_stacks(
    request: ApiRequest, scan_id: int, body: ScannedStacksIn
) -> Status[list[Stack]]:
    """All or nothing."""
    scan = _finished(request, scan_id)
    team = team_named(body.owner_team, field="owner_team")
    suggestions = {each.key: each for each in suggestions_for(scan)}
    stacks = []
    for root in body.roots:
        if (suggestion := suggestions.get(root.key)) is None:
            raise Invalid(f"This scan has no suggestion with the key {root.key}.", field="roots")
        try:
            values = root.over(suggestion)
            name = root.environment or ("" if suggestion.environment else body.environment)
            stack = stack_create_from_scan(
                actor=request.auth.actor,
                scan=scan,
                suggestion=suggestion,
                slug=values["slug"],
                environment=environment_named(name) if name else suggestion.environment,
                var_file=values["var_file"],
                engine=body.engine,
                owner_team=team,
            )
        except Invalid as error:
            detail = f"{error.detail} No stack was added, because of {suggestion.path}."
            raise Invalid(detail, field=error.field) from None
        stacks.append(stack)
    return Status(201, stacks)


def _finished(request: ApiRequest, scan_id: int) -> Scan:
    scans = Scan.objects.prefetch_related("repository__stacks__environment")
    scan = administered(request, scans, pk=scan_id)
    if scan.status != Scan.Status.FINISHED:
        next_step = "Wait until it has finished." if scan.is_active else "Start another."
        raise Conflict(f"The scan's status is {scan.status}. {next_step}")
    return scan
