from ninja import Field, Query, Schema, Status

from apps.accounts.models import Role
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.schemas import Body, Router
from apps.core.errors import NotFound
from apps.stacks.services.dependencies import dependency_add, dependency_remove, graph_of

router = Router()


class GraphQuery(Body):
    stack: str = Field("", description="Only this stack, and all that is above or below it")


class DependencyOut(Schema):
    stack: str
    upstream: str


class GraphStackOut(Schema):
    slug: str
    environment: str
    is_production: bool
    is_archived: bool


class GraphOut(Schema):
    stacks: list[GraphStackOut]
    dependencies: list[DependencyOut]


class StackDependenciesOut(Schema):
    upstreams: list[str]
    hidden_upstreams: int = Field(description="How many more it reads, which you cannot see")
    downstreams: list[str]


@router.get("/dependencies", response=GraphOut)
def get_graph(request: ApiRequest, query: Query[GraphQuery]) -> dict[str, object]:
    """Every dependency between two stacks that you can see."""
    around = request.auth.stack(query.stack) if query.stack else None
    graph = graph_of(request.auth, around=around)
    return {"stacks": list(graph.nodes.values()), "dependencies": graph.edges}


@router.get("/stacks/{slug}/dependencies", response=StackDependenciesOut)
def get_dependencies(request: ApiRequest, slug: str) -> dict[str, object]:
    stack, visible = request.auth.stack(slug), request.auth.stacks()
    upstreams = list(visible.filter(downstreams=stack).values_list("slug", flat=True))
    return {
        "upstreams": upstreams,
        "hidden_upstreams": stack.upstreams.count() - len(upstreams),
        "downstreams": list(visible.filter(upstreams=stack).values_list("slug", flat=True)),
    }


@router.put("/stacks/{slug}/dependencies/{upstream}", response=DependencyOut)
def add_dependency(request: ApiRequest, slug: str, upstream: str) -> dict[str, str]:
    access = request.auth
    dependency_add(actor=access.actor, stack=access.stack(slug), upstream=access.stack(upstream))
    return {"stack": slug, "upstream": upstream}


@router.delete("/stacks/{slug}/dependencies/{upstream}", response={204: None})
def remove_dependency(request: ApiRequest, slug: str, upstream: str) -> Status[None]:
    stack = request.auth.stack(slug, Role.ADMIN)
    declared = {each.slug: each for each in stack.upstreams.all()}
    if upstream not in declared:
        raise NotFound(f"{stack} does not depend on {upstream}.")
    dependency_remove(actor=request.auth.actor, stack=stack, upstream=declared[upstream])
    return Status(204, None)
