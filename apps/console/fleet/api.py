from datetime import datetime
from typing import Literal

from ninja import Field, Query, Schema

from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import CountedPageOut, CountedPaging
from apps.console.shared.api.schemas import Body, Router
from apps.core.errors import Invalid
from apps.fleet.readiness.catalog import ITEMS
from apps.fleet.readiness.reports import Readiness, fleet_readiness, stack_readiness
from apps.fleet.readiness.verdicts import Verdict
from apps.fleet.resources import MAX_LENGTH, Hit, hits_of, resources_matching
from apps.fleet.survey import SCOPE_LOOKUPS, stacks_within
from apps.fleet.uses import Kind
from apps.fleet.versions import Component, Concern, versions_across

router = Router()


class FleetQuery(CountedPaging, Body):
    environment: str = ""
    team: str = ""
    tag: str = ""

    def scope(self) -> dict[str, str]:
        return self.model_dump(include=set(SCOPE_LOOKUPS))


class FleetVersionsQuery(FleetQuery):
    kind: Kind | None = None
    name: str = ""
    only: Concern | None = None


class FleetResourcesQuery(FleetQuery):
    q: str = Field(min_length=1, max_length=MAX_LENGTH, description="An address, type, ID or ARN")


class FleetReadinessQuery(FleetQuery):
    item: str = ""
    verdict: Verdict | None = None


class VersionUseOut(Schema):
    stack: str = Field(alias="stack.slug")
    environment: str = Field(alias="stack.environment.slug")
    pinned: bool | None = Field(alias="pin.holds", description="Null if it is not known")
    pinning: str = Field(alias="pin.how")
    seen_by: Literal["doctor", "plan"]
    seen_at: datetime


class VersionInUseOut(Schema):
    version: str = Field(description="Empty if it is not known")
    standing: Literal["newest", "behind", "not_compared"]
    uses: list[VersionUseOut]


class ComponentOut(Schema):
    kind: Kind
    name: str
    newest: str = Field(description="Among all the stacks that you can see, whatever the filters")
    stack_count: int
    behind_count: int
    unpinned_count: int
    versions: list[VersionInUseOut] = Field(alias="releases")

    @staticmethod
    def resolve_stack_count(component: Component) -> int:
        return len(component.stacks)

    @staticmethod
    def resolve_behind_count(component: Component) -> int:
        return len(component.behind)

    @staticmethod
    def resolve_unpinned_count(component: Component) -> int:
        return len(component.unpinned)


class FleetVersionsOut(CountedPageOut):
    components: list[ComponentOut]
    unseen: list[str] = Field(description="Stacks that neither the doctor nor a plan has told of")


class FoundResourceOut(Schema):
    stack: str = Field(alias="resource.stack.slug")
    environment: str = Field(alias="resource.stack.environment.slug")
    address: str = Field(alias="resource.address")
    type: str = Field(alias="resource.type")
    id: str = Field(alias="resource.provider_id")
    arn: str = Field(alias="resource.arn")
    status: str = Field(alias="resource.status", description="Empty, `tainted` or `deposed`")
    managed: bool = Field(description="False for a data source, which only reads it")
    match: Literal["exact", "tail", "type", "part"]
    also_managed_by: list[str] = Field(alias="rivals")

    @staticmethod
    def resolve_managed(hit: Hit) -> bool:
        return hit.resource.mode == "managed"


class FleetResourcesOut(CountedPageOut):
    resources: list[FoundResourceOut]


class ReadinessResultOut(Schema):
    item: str
    title: str
    verdict: Verdict
    evidence: str
    fix: str


class StackReadinessOut(Schema):
    stack: str = Field(alias="stack.slug")
    environment: str = Field(alias="stack.environment.slug")
    counts: dict[Verdict, int]
    results: list[ReadinessResultOut]

    @staticmethod
    def resolve_results(readiness: Readiness) -> list[dict[str, object]]:
        return [
            {"item": item.id, "title": item.title, **vars(judgement)}
            for item, judgement in readiness.results()
        ]


class ReadinessTallyOut(Schema):
    item: str
    title: str
    passes_when: str
    counts: dict[Verdict, int]


class FleetReadinessOut(CountedPageOut):
    tallies: list[ReadinessTallyOut] = Field(description="`item` and `verdict` do not narrow these")
    stacks: list[StackReadinessOut]


@router.get("/fleet/versions", response=FleetVersionsOut)
def list_versions(request: ApiRequest, query: Query[FleetVersionsQuery]) -> dict[str, object]:
    """Engines, then providers, then modules, each with its newest version first."""
    found = versions_across(
        request.auth.stacks(),
        kind=query.kind or "",
        name=query.name,
        only=query.only or "",
        **query.scope(),
    )
    return {
        "components": found.components[query.window()],
        "unseen": [stack.slug for stack in found.unseen],
        **query.paging(len(found.components)),
    }


@router.get("/fleet/resources", response=FleetResourcesOut)
def find_resources(request: ApiRequest, query: Query[FleetResourcesQuery]) -> dict[str, object]:
    """Exact matches come first."""
    visible = request.auth.stacks()
    found = resources_matching(stacks_within(visible, **query.scope()), query.q)
    return {"resources": hits_of(found[query.window()], visible), **query.paging(found.count())}


@router.get("/fleet/readiness", response=FleetReadinessOut)
def list_readiness(request: ApiRequest, query: Query[FleetReadinessQuery]) -> dict[str, object]:
    """The stacks with most failures come first."""
    known = [item.id for item in ITEMS]
    if query.item not in ("", *known):
        raise Invalid(f"Choose one of {', '.join(known)}.", field="item")
    fleet = fleet_readiness(request.auth.stacks(), **query.scope())
    stacks = fleet.having(query.item, query.verdict or "")
    tallies = [
        {"item": item.id, "title": item.title, "passes_when": item.passes_when, "counts": counts}
        for item, counts in fleet.tallies
    ]
    return {"tallies": tallies, "stacks": stacks[query.window()], **query.paging(len(stacks))}


@router.get("/stacks/{slug}/readiness", response=StackReadinessOut)
def get_readiness(request: ApiRequest, slug: str) -> Readiness:
    return stack_readiness(request.auth.stack(slug))
