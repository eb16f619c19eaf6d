from dataclasses import dataclass, field

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.console.dependencies import layout
from apps.console.shared.paging import Pager
from apps.console.shared.requests import ConsoleRequest
from apps.stacks.models import Environment
from apps.stacks.services.dependencies import Graph, Node, graph_of

MOST_STACKS_DRAWN = 400
MOST_EDGES_DRAWN = 1000
_ROWS_PER_PAGE = 100


@dataclass(frozen=True)
class Row:
    node: Node
    upstreams: list[str] = field(default_factory=list)
    downstreams: list[str] = field(default_factory=list)

    @property
    def environment(self) -> Environment:
        return Environment(slug=self.node.environment, is_production=self.node.is_production)


@require_safe
def page(request: ConsoleRequest) -> HttpResponse:
    slug = request.GET.get("stack", "")
    around = request.access.stack(slug) if slug else None
    whole = graph_of(request.access)
    graph = graph_of(request.access, around=around) if around else whole
    is_too_large = len(graph.nodes) > MOST_STACKS_DRAWN or len(graph.edges) > MOST_EDGES_DRAWN
    wants_list = request.GET.get("view") == "list"
    context: dict[str, object] = {
        "graph": graph,
        "around": around,
        "choices": sorted({*whole.nodes, slug} - {""}),
        "wants_list": wants_list,
        "is_too_large": is_too_large,
        "box": {"width": layout.BOX_WIDTH, "height": layout.BOX_HEIGHT},
    }
    if wants_list or is_too_large:
        rows = Paginator(_rows(graph), _ROWS_PER_PAGE).get_page(request.GET.get("page"))
        context["pager"] = Pager(rows, request.GET)
    else:
        context["drawings"] = layout.drawings_of(graph)
    return render(request, "dependencies/page.html", context)


def _rows(graph: Graph) -> list[Row]:
    rows = {slug: Row(node) for slug, node in graph.nodes.items()}
    for upstream, stack in graph.edges:
        rows[stack].upstreams.append(upstream)
        rows[upstream].downstreams.append(stack)
    return list(rows.values())
