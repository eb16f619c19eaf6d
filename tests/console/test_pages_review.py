"""The review on a run's page and in the API."""

import html
import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.tokens import token_create
from apps.core.actor import SERVER_SHELL
from iacportal.git import Commit
from iacportal.tf.policy.findings import Finding
from iacportal.tf.review.changes import Dependent
from tests.support.big_plan import DATABASE, aws_plan
from tests.support.runs import (
    as_user,
    change,
    plan_of,
    planned,
    read,
    releases,
    reviewed,
    waiting,
    words,
)

MIXED = plan_of(
    planned("aws_db_instance.orders", "delete", before={"engine": "postgres"}),
    planned("module.net.aws_subnet.a", "create", after={"cidr_block": "10.0.1.0/24"}),
    planned("module.net.module.dns.aws_eip.b", "create", after={"domain": "Zürich"}),
    planned("module.network.aws_eip.c", "update", {"n": 1}, {"n": 2}, importing={"id": "eip-1"}),
)


@pytest.fixture
def changes_of(cast):
    token = token_create(actor=SERVER_SHELL, user=cast.viewer, name="test")
    client = Client(headers={"Authorization": f"Bearer {token}"})
    return lambda run, **query: client.get(f"/api/v1/runs/{run.pk}/changes", query)


def cards(response):
    return [html.unescape(each) for each in re.findall(r'data-card="([^"]+)"', response.text)]


def link(response, pattern):
    return html.unescape(re.search(f'(?:href|hx-get)="([^"]*{pattern}[^"]*)"', response.text)[1])


def password(value):
    marks = {"before_sensitive": {"password": True}, "after_sensitive": {"password": True}}
    return planned("a_user.app", "update", {"password": "old-secret"}, {"password": value}, **marks)


def test_pages_and_the_api_take_the_same_filters(cast, stack, changes_of):
    run, client = reviewed(cast, stack, MIXED), as_user(cast.viewer)
    for query, names in [
        ({"action": "create"}, {"a", "b"}),
        ({"action": "import"}, {"c"}),
        ({"module": "module.net"}, {"a", "b"}),
        ({"module": "root"}, {"orders"}),
        ({"type": "aws_eip", "action": "create"}, {"b"}),
        ({"finding": "critical-delete"}, {"orders"}),
        ({"q": "ZÜRICH domain"}, {"b"}),
        ({"address": "module.net.aws_subnet.a"}, {"a"}),
        ({"q": "%\0"}, set()),
    ]:
        page = client.get(f"/runs/{run.pk}/", query)
        assert {address.rpartition(".")[2] for address in cards(page)} == names, query
        assert [each["address"] for each in changes_of(run, **query).json()["changes"]] == cards(
            page
        )
        assert f"The filter hides {4 - len(names)} of 4 changes." in words(page)
        assert "Destroys aws_db_instance.orders" in words(page)
    assert "at most 500" in words(client.get(f"/runs/{run.pk}/", {"q": "x" * 501}), 422)


def test_the_api_is_complete_unless_it_is_paged(cast, stack, changes_of):
    run = reviewed(cast, stack, MIXED)
    whole = changes_of(run).json()
    assert (whole["summary"]["create"], whole["total"], whole["previous"]) == (2, 4, None)
    assert set(whole["findings"][0]) == {"rule", "level", "address", "message", "snippet"}
    first, second = (changes_of(run, page=page, per_page=3).json() for page in (1, 2))
    assert first["changes"] + second["changes"] == whole["changes"]
    assert (first["next_page"], second["next_page"]) == (2, None)
    assert [
        any(finding["address"] == DATABASE for finding in page["findings"])
        for page in (first, second)
    ] == [True, False]
    for query in ({"action": "explode"}, {"page": 0}, {"per_page": 1001}):
        assert changes_of(run, **query).status_code == 422


def test_identical_changes_share_a_card_that_lists_them_on_demand(cast, stack):
    run, client = reviewed(cast, stack, plan_of(*releases(120))), as_user(cast.viewer)
    page = client.get(f"/runs/{run.pk}/")
    assert '120 resources: tags.Release "r1" → "r2"' in words(page)
    assert "jobs[119]" not in page.text
    first = client.get(link(page, "members/"))
    rest = client.get(link(first, "page=2"))
    assert (first.text + rest.text).count("data-address") == 120
    assert cards(client.get(link(rest, "119"))) == ["aws_sqs_queue.jobs[119]"]

    searched = client.get(f"/runs/{run.pk}/", {"q": "jobs[11"})
    assert "11 resources:" in words(searched)
    assert client.get(link(searched, "members/")).text.count("data-address") == 11


def test_a_rule_with_many_findings_shows_a_few_and_fetches_the_rest(cast, stack):
    findings = [Finding("rego:naming", "review", f"a.n{n}", f"Rename {n}.") for n in range(110)]
    findings.append(Finding("likely-rename", "notice", "a.n0", "Move it.", "moved { to = a.b }"))
    run = waiting(cast, stack, [change("a.n0"), change("a.n109")], findings=findings)
    client = as_user(cast.approver1)
    page = client.get(f"/runs/{run.pk}/")
    text = words(page)
    assert "Review Policy “naming” 110" in text
    assert "accept these findings Policy “naming”" in text
    assert "Review: Policy “naming”. Rename 109." in text
    assert text.count("moved { to = a.b }Copy") == 2
    assert "Rename 3." not in text
    more = client.get(link(page, "findings/"))
    assert words(more).startswith("a.n3 Rename 3.")
    assert cards(client.get(link(client.get(link(more, "page=2")), "address="))) == ["a.n109"]


def test_a_plan_is_compared_with_the_previous_one_but_not_a_preview(cast, stack, changes_of):
    def size(name, value):
        return planned(f"a_disk.{name}", "update", {"size": 1}, {"size": value})

    before = plan_of(password("first-secret"), size("same", 2), size("grows", 3), size("gone", 4))
    reviewed(cast, stack, before)
    second = reviewed(cast, stack, before)
    assert "The same resource changes as the previous plan" in read(
        cast.viewer, f"/runs/{second.pk}/"
    )

    reviewed(cast, stack, MIXED, ref="feature")
    after = plan_of(password("other-secret"), size("same", 2), size("grows", 5), size("new", 6))
    run = reviewed(cast, stack, after)
    page = as_user(cast.viewer).get(f"/runs/{run.pk}/")
    for expected in (
        "1 new 1 different 1 where only a hidden value differs 1 the same",
        "1 no longer in the plan a_disk.gone update",
        f"a_user.app hidden value differs from run {second.pk}",
        f"a_disk.grows differs from run {second.pk}",
    ):
        assert expected in words(page)
    reply = changes_of(run, since="hidden")
    assert [each["address"] for each in reply.json()["changes"]] == ["a_user.app"]
    counts = dict.fromkeys(("same", "new", "different", "hidden", "gone"), 1)
    gone = [{"section": "resource", "address": "a_disk.gone", "action": "update"}]
    previous = {"run": second.pk, "identical": False, "first_gone": gone}
    assert reply.json()["previous"] == previous | counts
    for private in (run.changes.get(address="a_user.app").fingerprint, "other-secret"):
        assert private not in page.text + reply.text


def test_commits_are_listed_with_their_authors(cast, stack):
    commits = [
        Commit(digit * 40, name, f"{name}@example.com", timezone.now(), f"Step {digit}")
        for digit, name in (("3", "ada"), ("2", "bo"), ("1", "ada"))
    ]
    text = read(cast.viewer, f"/runs/{waiting(cast, stack, commits=commits).pk}/")
    assert "3 commits since the last apply, by ada, bo 33333333 Step 3 · ada" in text


def test_dependents_are_drawn_in_part_on_the_card_and_whole_on_its_page(cast, stack):
    network = change("a_net.main", "delete", before={"id": "n-1"})
    network.dependents = [Dependent("a_subnet.a", "a_net.main", 1, "replace")]
    network.dependents += [Dependent(f"a_host.h{n}", "a_subnet.a", 2, "") for n in range(8)]
    network.more_dependents = 3
    run, client = waiting(cast, stack, [network]), as_user(cast.viewer)
    page = client.get(f"/runs/{run.pk}/")
    assert "12 resources depend on it" in words(page)
    assert "a_subnet.a, to replace, depends on a_net.main" in words(page)
    assert "And 6 more. See the larger picture" in words(page)
    whole = words(client.get(link(page, "changes/resource")))
    assert "a_host.h7, not in this plan, depends on a_subnet.a" in whole
    assert "And 3 more." in whole


def test_one_destroy_comes_first_and_a_larger_plan_takes_no_more_queries(cast, stack):
    client, counts = as_user(cast.approver1), []
    waiting(cast, stack)
    for size in (30, 300):
        run = reviewed(cast, stack, aws_plan(size, one_destroy=True))
        with CaptureQueriesContext(connection) as queries:
            page = client.get(f"/runs/{run.pk}/")
        counts.append(len(queries))
        assert cards(page)[0] == DATABASE
    assert counts[0] == counts[1]
    assert set(cards(client.get(link(page, "resource=2")))).isdisjoint(cards(page))


def test_a_page_of_long_changes_stays_small(cast, stack):
    changes = [
        change(f"a.n{n}", after={f"key{key}": "x" * 40 * n for key in range(140)})
        for n in range(20)
    ]
    page = as_user(cast.viewer).get(f"/runs/{waiting(cast, stack, changes).pk}/")
    assert len(page.content) < 300_000
    assert words(page).count("See all 140") == 20
