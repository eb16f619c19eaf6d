import re
from itertools import combinations

import pytest

from apps.accounts.models import Role
from apps.console.dependencies import layout, views
from apps.stacks.services.dependencies import Edge, Graph, Node
from tests.support.fleets import api_as, depend, let, make_stacks
from tests.support.runs import as_user, read


@pytest.fixture
def chain(cast, repository):
    stacks = make_stacks(cast.prod, repository, "network vault shop sibling lonely")
    network, vault, shop, sibling, _ = stacks
    depend(vault, network)
    depend(shop, vault)
    depend(sibling, network)
    return stacks


def drawn(user, query=""):
    page = as_user(user).get(f"/dependencies/{query}").text
    return re.findall(r"<title>([\w-]+), in prod \(production\)", page)


def test_the_graph_runs_from_upstreams_to_readers_and_narrows_to_one_stack(cast, chain):
    assert drawn(cast.viewer) == ["network", "sibling", "vault", "shop"]
    assert drawn(cast.viewer, "?stack=vault") == ["network", "vault", "shop"]
    assert "Reads from network Read by shop" in read(cast.viewer, "/dependencies/?view=list")
    assert "No dependencies to show" in read(cast.viewer, "/dependencies/?stack=lonely")
    for path in ("/stacks/vault/", "/stacks/vault/settings/dependencies/"):
        assert "/dependencies/?stack=vault" in as_user(cast.viewer).get(path).text


def test_a_hidden_stack_leaves_no_trace_and_joins_nothing(cast, chain):
    network, _, shop, sibling, _ = chain
    let(cast.outsider, network, shop, sibling, role=Role.ADMIN)
    client, api = as_user(cast.outsider), api_as(cast.outsider)
    for query in ("", "?view=list", "?stack=network"):
        assert not re.search("vault|shop", client.get(f"/dependencies/{query}").text)
    assert client.get("/dependencies/?stack=vault").status_code == 404
    assert api("GET", "/dependencies?stack=vault").status_code == 404
    edges = api("GET", "/dependencies").json()["dependencies"]
    assert edges == [{"stack": "sibling", "upstream": "network"}]
    own = api("GET", "/stacks/shop/dependencies").json()
    assert own == {"upstreams": [], "hidden_upstreams": 1, "downstreams": []}
    cycle = api("PUT", "/stacks/network/dependencies/shop").json()["detail"]
    assert "cycle" in cycle
    assert "vault" not in cycle


def test_a_dependency_is_removed_through_the_api(cast, chain):
    api = api_as(cast.admin)
    assert api("GET", "/stacks/vault/dependencies").json()["downstreams"] == ["shop"]
    assert api("DELETE", "/stacks/shop/dependencies/vault").status_code == 204
    assert api("GET", "/stacks/vault/dependencies").json()["downstreams"] == []
    for upstream in ("vault", "%00"):
        assert api("DELETE", f"/stacks/shop/dependencies/{upstream}").status_code == 404


def test_too_large_a_graph_is_listed(cast, chain, monkeypatch):
    monkeypatch.setattr(views, "MOST_EDGES_DRAWN", 2)
    assert "too much for one drawing" in read(cast.viewer, "/dependencies/")
    assert drawn(cast.viewer, "?stack=shop") == ["network", "vault", "shop"]


def test_with_hundreds_of_edges_no_boxes_overlap_and_every_arrow_points_right():
    edges = [Edge(f"s{a}", f"s{b}") for a, b in combinations(range(90), 2) if (a * 7 + b) % 11 == 0]
    nodes = {slug: Node(slug, "dev", False, False) for edge in edges for slug in edge}
    boxes = {}
    for drawing in layout.drawings_of(Graph(nodes, edges)):
        boxes |= {box.node.slug: box for box in drawing.boxes}
        for one, other in combinations(drawing.boxes, 2):
            assert one.x != other.x or abs(one.y - other.y) >= layout.BOX_HEIGHT
    assert len(edges) > 300
    assert all(boxes[upstream].x < boxes[stack].x for upstream, stack in edges)
