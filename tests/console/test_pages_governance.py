import csv
import html
import io
import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import Role, Team
from apps.accounts.tokens import token_create
from apps.core.actor import SERVER_SHELL
from apps.governance.catalogue import FIGURES
from apps.stacks.models import ScopedGrant
from apps.stacks.services.stacks import stack_create
from tests.support.incidents import changed, checked
from tests.support.runs import MARKUP, approved, as_user, fail, planning, read, waiting, words

TABLES = ("attention", "triage", "rules", "approvers", "stacks")


@pytest.fixture
def other(cast, repository):
    other = stack_create(
        actor=SERVER_SHELL, slug="ledger", environment=cast.dev, repository=repository
    )
    other.owner_team = Team.objects.create(name="payments")
    other.save()
    other.tags.create(name="pci")
    return other


@pytest.fixture
def history(cast, stack, other):
    """Of web's four plans one fails. The one plan of ledger fails."""
    fail(planning(cast, other))
    work(cast, stack)


def work(cast, stack):
    fail(planning(cast, stack))
    waiting(cast, stack)
    waiting(cast, stack)
    approved(cast, stack)
    checked(cast, stack, changed("aws_sqs_queue.jobs", {"a": 1}, {"a": 2}))


def api(user):
    token = token_create(actor=SERVER_SHELL, user=user, name="figures")
    return Client(headers={"Authorization": f"Bearer {token}"})


def sheet(user, path):
    response = as_user(user).get(path)
    assert response.status_code == 200
    return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))


def test_without_runs_every_figure_says_no_data(cast, stack):
    for path in ("/governance/", "/stacks/web/figures/"):
        response = as_user(cast.viewer).get(path)
        assert "nothing to measure" in words(response)
        assert "Plan success rate no data" in " ".join(re.sub("<.*?>", " ", response.text).split())
        assert 'class="chart"' not in response.text


def test_someone_without_stacks_is_told_how_to_get_figures(cast, stack):
    assert "No stacks to report on" in read(cast.outsider, "/governance/")


def test_the_report_has_every_figure_with_its_definition(cast, history):
    page = read(cast.viewer, "/governance/")
    assert "60% from 5 plans" in page
    assert all(figure.definition in page for figure in FIGURES)
    assert "75% from 4 plans" in read(cast.viewer, "/stacks/web/figures/")


@pytest.mark.parametrize("query", ["environment=dev", "team=payments", "tag=pci"])
def test_a_filter_narrows_the_report_and_the_runs_behind_it(cast, history, query):
    client = as_user(cast.viewer)
    response = client.get(f"/governance/?days=7&{query}")
    assert f"1 stack with the {query.replace('=', ' ')}." in words(response)
    link = re.search(r'href="([^"]*/plan_success_rate/[^"]*)#behind"', response.text)[1]
    behind = words(client.get(html.unescape(link)))
    assert "0% from 1 plan" in behind
    assert "ledger" in behind
    assert "web" not in behind


def test_filters_that_match_no_stack_say_so(cast, stack, other):
    assert "No stack matches" in read(cast.viewer, "/governance/?environment=prod&tag=pci")


def test_the_form_means_either_its_preset_or_its_dates(cast, stack):
    dates = "from=2025-03-01&to=2025-03-10&time_zone=Asia/Tokyo"
    stated = "1 Mar to 10 Mar 2025 (Asia/Tokyo), compared with 19 Feb to 28 Feb 2025"
    assert stated in read(cast.viewer, f"/governance/?days=custom&{dates}")
    assert stated in read(cast.viewer, f"/governance/?{dates}")
    assert "Mar 2025" not in read(cast.viewer, f"/governance/?days=7&{dates}")


@pytest.mark.parametrize(
    ("query", "parameter", "said"),
    [
        ("days=soon", "days", "whole number of days"),
        ("days=99999999999", "days", "1 to 731 days"),
        ("from=2025-02-30&to=2025-03-01", "from", "first day, like"),
        ("from=2025-02-01", "to", "last day, like"),
        ("from=2025-03-02&to=2025-03-01", "to", "ends before it starts"),
        ("from=0001-01-01&to=0001-01-02", "from", "Give dates from 2000"),
        ("time_zone=Mars/Olympus", "time_zone", "is not a time zone"),
        ("team=a%00b", "team", "No stack that you can see has the team"),
    ],
)
def test_a_bad_filter_is_refused_by_name(cast, stack, query, parameter, said):
    response = as_user(cast.viewer).get(f"/governance/?{query}")
    assert said in words(response, 422)
    assert re.search(f'name="{parameter}"[^>]* aria-invalid', response.text)
    assert said in words(as_user(cast.viewer).get(f"/governance/tables/stacks.csv?{query}"), 422)
    reply = api(cast.viewer).get(f"/api/v1/governance?{query}")
    assert reply.status_code == 422
    assert reply.json()["detail"].startswith(f"{parameter}: ")


def test_the_api_refuses_both_days_and_dates(cast, stack):
    reply = api(cast.viewer).get("/api/v1/governance?days=7&from=2025-01-01&to=2025-01-02")
    assert (reply.status_code, "not both" in reply.json()["detail"]) == (422, True)


def test_nothing_names_a_hidden_stack_or_its_team(cast, stack, history):
    ScopedGrant.objects.create(user=cast.outsider, stack=stack, role=Role.VIEWER)
    client, calls = as_user(cast.outsider), api(cast.outsider)
    figure = "/governance/figures/plan_success_rate"
    replies = [
        *map(client.get, ("/governance/", f"{figure}/", f"{figure}/behind.csv")),
        *map(client.get, ("/governance/tables/stacks/", "/governance/tables/stacks.csv")),
        *map(calls.get, ("/api/v1/governance", f"/api/v1{figure}/behind")),
    ]
    for reply in replies:
        text = reply.getvalue().decode()
        assert "web" in text
        assert not re.search(r"ledger|payments|\bpci\b", text)
    assert client.get("/governance/?team=payments").status_code == 422
    assert client.get(f"{figure}/?stack=ledger").status_code == 404
    assert calls.get(f"/api/v1{figure}/behind?stack=ledger").status_code == 404


def test_a_name_stays_text_in_the_filters_and_in_csv(cast, other):
    Team.objects.update(name=f"={MARKUP}")
    waiting(cast, other)
    response = as_user(cast.viewer).get("/governance/", {"team": f"={MARKUP}"})
    assert MARKUP in words(response)
    assert "<img src=x" not in response.text
    assert sheet(cast.viewer, "/governance/tables/stacks.csv")[0]["team"] == f"'={MARKUP}"


def test_csv_has_plain_numbers_and_an_empty_cell_for_no_data(cast, history):
    figures = {row["figure"]: row for row in sheet(cast.viewer, "/governance/tables/figures.csv")}
    assert figures["plan_success_rate"]["value"] == "0.6"
    assert figures["apply_success_rate"]["value"] == ""
    figure, query = "/governance/figures/plan_success_rate", "?days=3&stack=web"
    trend = sheet(cast.viewer, f"{figure}/trend.csv{query}")
    assert [row["value"] for row in trend] == ["", "", "0.75"]
    assert [row["stack"] for row in sheet(cast.viewer, f"{figure}/behind.csv{query}")] == [
        "web"
    ] * 4
    assert len(sheet(cast.viewer, "/governance/tables/trends.csv?days=3")) == 3 * len(FIGURES)
    approvers = sheet(cast.viewer, "/governance/tables/approvers.csv")
    assert {row["name"] for row in approvers} == {"approver1", "approver2"}


def test_a_drift_figure_leads_to_its_incidents(cast, history):
    figure = "/governance/figures/drift_open"
    assert "aws_sqs_queue.jobs" in read(cast.viewer, f"{figure}/")
    assert sheet(cast.viewer, f"{figure}/behind.csv")[0]["address"] == "aws_sqs_queue.jobs"
    reply = api(cast.viewer).get(f"/api/v1{figure}/behind").json()
    assert (reply["runs"], reply["incidents"][0]["address"]) == (None, "aws_sqs_queue.jobs")


def test_an_unknown_figure_or_table_is_not_found(cast, stack):
    for path in ("figures/luck/", "figures/luck/behind.csv", "tables/luck/", "tables/luck.csv"):
        assert "named 'luck'" in words(as_user(cast.viewer).get(f"/governance/{path}"), 404)


def test_the_api_gives_the_figures_and_pages_of_the_runs_behind_them(cast, history):
    calls, today = api(cast.viewer), str(timezone.localdate())
    report = calls.get(f"/api/v1/governance?from={today}&to={today}").json()
    rate = report["figures"]["plan_success_rate"]
    assert (rate["value"], rate["previous"], rate["trend"], rate["sample"]) == (0.6, None, [0.6], 5)
    assert report["buckets"] == [{"first": today, "last": today}]
    assert [row["slug"] for row in report["stacks"]] == ["ledger", "web"]
    own = calls.get("/api/v1/stacks/web/figures").json()
    assert (own["figures"]["plan_success_rate"]["value"], own["rolled_up_at"]) == (0.75, None)
    behind = calls.get("/api/v1/governance/figures/plan_success_rate/behind?per_page=3").json()
    assert (len(behind["runs"]), behind["total"], behind["next_page"]) == (3, 5, 2)


def test_query_counts_do_not_grow_with_the_data(cast, repository, history):
    client, calls = as_user(cast.viewer), api(cast.viewer)
    figures = [f"/governance/figures/{name}" for name in ("plan_success_rate", "drift_open")]
    requests = [
        *((client, path) for path in ("/governance/", "/stacks/web/figures/")),
        *((client, f"{figure}/{end}") for figure in figures for end in ("", "behind.csv")),
        *((client, f"/governance/tables/{name}{end}") for name in TABLES for end in ("/", ".csv")),
        *((calls, f"/api/v1{path}") for path in ("/governance", "/stacks/web/figures")),
        *((calls, f"/api/v1{figure}/behind") for figure in figures),
    ]

    def queries(asker, path):
        with CaptureQueriesContext(connection) as made:
            response = asker.get(path)
            assert response.status_code == 200
            assert response.getvalue()
        return len(made)

    before = {path: queries(asker, path) for asker, path in requests}
    for slug in ("a", "b"):
        more = stack_create(
            actor=SERVER_SHELL, slug=slug, environment=cast.prod, repository=repository
        )
        work(cast, more)
    assert [path for asker, path in requests if queries(asker, path) > before[path]] == []
