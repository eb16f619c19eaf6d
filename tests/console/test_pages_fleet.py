import csv

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Team
from apps.accounts.tokens import token_create
from apps.core.actor import SERVER_SHELL
from apps.stacks.models import ScopedGrant
from tests.support.fleet import examine, held, module, plan_with, provider, sibling, stock
from tests.support.runs import MARKUP, as_user, read, words

ACROSS = (
    "/governance/versions/",
    "/governance/versions/?name=hashicorp/aws",
    "/governance/versions.csv",
    "/governance/resources/?q=logs",
    "/governance/resources.csv?q=logs",
    "/governance/readiness/",
    "/governance/readiness/?item=pinned-engine&verdict=fail",
    "/governance/readiness.csv",
    "/api/v1/fleet/versions",
    "/api/v1/fleet/resources?q=logs",
    "/api/v1/fleet/readiness",
)
OTHERS = (
    "/governance/readiness-items.csv",
    "/stacks/web/readiness/",
    "/stacks/web/readiness.csv",
    "/api/v1/stacks/web/readiness",
)


def fill(stack, version="5.9.0"):
    examine(stack, providers=[provider("hashicorp/aws", version)], modules=[module("a/b/aws")])
    plan_with(stack)
    stock(stack, held("aws_s3_bucket.logs", "logs"))
    stack.variables.create(kind="env", name="AWS_SECRET_ACCESS_KEY", value="made-up-key")
    return stack


def client_of(user):
    token = token_create(actor=SERVER_SHELL, user=user, name="test")
    client = Client(headers={"Authorization": f"Bearer {token}"})
    client.force_login(user)
    return client


def text_of(client, path):
    response = client.get(path)
    assert response.status_code == 200
    return response.getvalue().decode("utf-8-sig")


def table_of(client, path):
    return list(csv.DictReader(text_of(client, path).splitlines()))


@pytest.fixture
def pair(cast, stack):
    team = Team.objects.create(name="payments")
    ledger = fill(sibling(stack, "ledger", environment=cast.dev, owner_team=team), "5.100.0")
    ledger.tags.create(name="pci")
    return fill(stack), ledger


def test_the_pages_say_who_is_behind_who_owns_and_what_to_fix(cast, pair):
    assert "5.9.0 Behind 1 stack: web" in read(cast.viewer, "/governance/versions/")
    assert "Also managed by ledger" in read(cast.viewer, "/governance/resources/?q=logs")
    assert "static cloud keys: AWS_SECRET_ACCESS_KEY" in read(cast.viewer, "/stacks/web/readiness/")
    assert "/stacks/web/readiness/" in as_user(cast.viewer).get("/stacks/web/health/").text


def test_nothing_tells_of_a_hidden_stack_or_a_value(cast, pair):
    ScopedGrant.objects.create(user=cast.outsider, role="viewer", stack=pair[0])
    everyone, limited = client_of(cast.viewer), client_of(cast.outsider)
    for path in ACROSS:
        assert "ledger" in text_of(everyone, path), path
        text = text_of(limited, path)
        assert "web" in text
        assert not any(each in text for each in ("ledger", "5.100", "payments", "made-up")), path


@pytest.mark.parametrize("scope", ["environment=dev", "team=payments", "tag=pci"])
def test_downloads_and_calls_follow_the_filters(cast, pair, scope):
    client = client_of(cast.viewer)
    for name in ("versions", "resources", "readiness"):
        rows = table_of(client, f"/governance/{name}.csv?q=logs&{scope}")
        assert {row["stack"] for row in rows} == {"ledger"}
    assert table_of(client, f"/governance/readiness-items.csv?{scope}")[0]["pass"] == "1"
    (hit,) = client.get(f"/api/v1/fleet/resources?q=logs&{scope}").json()["resources"]
    assert (hit["stack"], hit["managed"], hit["also_managed_by"]) == ("ledger", True, ["web"])
    reply = client.get(f"/api/v1/fleet/versions?kind=provider&{scope}").json()
    assert [(each["stack_count"], each["behind_count"]) for each in reply["components"]] == [(1, 0)]
    reply = client.get(f"/api/v1/fleet/readiness?item=policy&verdict=fail&{scope}").json()
    assert (reply["total"], reply["tallies"][0]["counts"]["pass"]) == (0, 1)


def test_a_search_is_paged_and_its_text_stays_text(cast, stack):
    stock(stack, *(held(f"aws_vpc.n{n}", f"={MARKUP}{n}") for n in range(51)))
    client = client_of(cast.viewer)
    page = client.get("/governance/resources/?q=aws_vpc&page=2")
    assert "51 of 51 resources" in words(page)
    assert "<img src=x" not in page.text
    rows = table_of(client, "/governance/resources.csv?q=aws_vpc")
    assert [row["id"] for row in rows] == [f"'={MARKUP}{n}" for n in range(51)]
    reply = client.get("/api/v1/fleet/resources?q=aws_vpc").json()
    assert (len(reply["resources"]), reply["total"], reply["next_page"]) == (50, 51, 2)


def test_bad_input_is_named(cast, stack):
    client = client_of(cast.viewer)
    for name in ("versions", "resources", "readiness"):
        assert "No stack has the tag “x”" in words(client.get(f"/governance/{name}/?tag=x"))
        assert "No stack has the tag “x”" in words(client.get(f"/governance/{name}.csv?tag=x"), 422)
    assert "at most 2048" in words(client.get("/governance/resources/", {"q": "x" * 2049}))
    assert "Null characters" in words(client.get("/governance/resources/?q=%00"))
    for call in ("resources", "resources?q=%00", "readiness?item=x", "versions?only=x"):
        assert client.get(f"/api/v1/fleet/{call}").status_code == 422


def test_query_counts_do_not_grow_with_the_fleet(cast, pair):
    client = client_of(cast.viewer)

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            text_of(client, path)
        return len(made)

    text_of(client, OTHERS[-1])  # A token's first use is recorded.
    few = {path: queries(path) for path in ACROSS + OTHERS}
    for n in range(6):
        fill(sibling(pair[0], f"more-{n}", owner_team=pair[1].owner_team), f"5.{n}.0")
    assert {path: queries(path) for path in few} == few
