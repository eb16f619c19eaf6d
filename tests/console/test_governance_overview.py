"""How the report is laid out: its sentences, headlines, stacks and tabs."""

import html
import re

import pytest
from playwright.sync_api import expect

from apps.console.governance import layout
from apps.governance.catalogue import FIGURES
from apps.stacks.models import Stack
from tests.support.browser import assert_usable, browsing, find_chromium
from tests.support.figures_history import applied, incident, march, planned
from tests.support.pages_server import serving_pages
from tests.support.runs import as_user, read, words

WEEK = "/governance/?days=7"


@pytest.fixture(autouse=True)
def _now(time_machine):
    time_machine.move_to(march(31))


@pytest.fixture
def fleet(stack):
    """This week one apply of web fails and ledger waits for its lock. Nothing runs on idle."""
    ledger, _ = (
        Stack.objects.create(slug=slug, environment=stack.environment, repository=stack.repository)
        for slug in ("ledger", "idle")
    )
    applied(stack, march(20), lead=3600)
    applied(stack, march(26), "failed")
    applied(stack, march(27), job={"replaces_applied": 4})
    applied(ledger, march(30), job={"lock_wait_seconds": 2})
    incident(ledger, march(28))


def order_of(response):
    table = response.text.split("table-of-stacks")[1].split("</table>")[0]
    return re.findall(r'class="row-title"[^>]*>([^<]+)', table)


def link(response, name):
    return html.unescape(re.search(f'id="{name}" href="([^"]+)"', response.text)[1])


def test_the_sentences_say_what_changed_against_the_period_before(cast, fleet):
    page = read(cast.viewer, WEEK)
    assert "3 plans and 3 applies ran, against 1 and 1 the period before." in page
    assert "Worse: apply success fell from 100% to 67%." in page
    assert "Better: median lead time fell from 1 h to 10 min." in page
    assert "Lock wait held steady." in page


def test_a_first_period_is_described_without_a_comparison(cast, fleet):
    page = read(cast.viewer, "/governance/")
    assert "4 plans and 4 applies ran, of which 1 apply did not succeed." in page
    assert "The period before has nothing to compare with." in page
    assert "Worse" not in page


@pytest.mark.parametrize("path", ["/governance/", "/governance/tables/stacks/"])
def test_stacks_are_sorted_by_any_column_and_those_without_data_come_last(cast, fleet, path):
    client = as_user(cast.viewer)
    page = client.get(f"{path}?days=7")
    assert order_of(page) == ["web", "ledger", "idle"]
    for column, order in (
        ("lock_wait_total", ["ledger", "web", "idle"]),
        ("lock_wait_total", ["web", "ledger", "idle"]),
        ("slug", ["idle", "ledger", "web"]),
        ("replaces_applied", ["web", "ledger", "idle"]),
    ):
        assert "days=7" in link(page, f"sort-{column}")
        page = client.get(link(page, f"sort-{column}"))
        assert order_of(page) == order


def test_the_order_and_the_tab_outlast_each_other_and_the_filters(cast, fleet):
    page = as_user(cast.viewer).get(f"{WEEK}&tab=drift&sort=slug")
    assert link(page, "tab-runs") == f"{WEEK}&tab=runs&sort=slug"
    assert link(page, "sort-plans") == f"{WEEK}&tab=drift&sort=-plans"
    assert 'name="tab" value="drift"' in page.text
    assert 'name="sort" value="slug"' in page.text


def test_an_unknown_order_or_tab_is_refused_with_the_choices(cast, stack):
    client = as_user(cast.viewer)
    assert "Use one of speed, runs" in words(client.get("/governance/?tab=luck"), 422)
    for path in ("/governance/", "/governance/tables/stacks/"):
        assert "sorted by “--slug”" in words(client.get(f"{path}?sort=--slug"), 422)


def test_every_figure_has_one_place_and_takes_a_line_if_it_has_nothing_to_draw(cast, fleet):
    page = as_user(cast.viewer).get(WEEK).text
    tiles = dict(re.findall(r'<div class="tile" id="(\w+)">(.*?)</text></svg>', page, re.S))
    lines = re.findall(r'<li id="(\w+)">', page)
    assert sorted([*tiles, *lines]) == sorted(f.id for f in FIGURES if not f.id.endswith("_p95"))
    assert {"emergencies", "approval_wait_median"} <= set(lines)
    assert tiles["lead_time_median"].count('class="chart-line"') == 2
    assert "/lead_time_p95/" in tiles["lead_time_median"]


def test_a_success_rate_of_zero_keeps_its_chart(cast, stack):
    planned(stack, march(30), "failed")
    assert '<div class="tile" id="plan_success_rate">' in as_user(cast.viewer).get(WEEK).text


def test_a_few_minutes_of_runs_are_drawn_by_minute_in_the_chosen_time_zone(cast, stack):
    for minute, took in ((0, 10), (1, 30), (8, 20)):
        planned(stack, march(30, 9, minute), took=took)
    query = "?time_zone=Asia/Tokyo"
    stated = "Charts are by minute, 30 Mar 2026, 18:00 to 18:09."
    assert stated in read(cast.viewer, f"/governance/{query}")
    figure = read(cast.viewer, f"/governance/figures/plan_duration_p95/{query}")
    assert "18:01 to 18:0230 s30 s" in figure


def test_a_reason_for_attention_opens_the_tab_that_has_its_figure(cast, stack):
    planned(stack, march(30), "failed", job={"lock_timed_out": True})
    url = f"/stacks/web/figures/?days=7&amp;tab={layout.tab_of('lock_timeouts')}#lock_timeouts"
    assert url in as_user(cast.viewer).get(WEEK).text
    assert layout.tab_of("lock_timeouts") == "speed"


@pytest.mark.slow
def test_the_first_screen_reaches_the_stacks_and_the_rest_is_a_key_away(cast, fleet):
    cookies = as_user(cast.viewer).cookies
    with serving_pages() as (url, _), browsing(find_chromium(), url) as browser:
        page = browser.new_page()
        page.context.add_cookies(
            [{"name": name, "value": each.value, "url": url} for name, each in cookies.items()]
        )
        page.goto(WEEK)
        stacks = page.locator(".table-of-stacks tbody tr")
        expect(stacks.last).to_be_in_viewport(ratio=1)

        page.locator("#sort-slug").press("Enter")
        expect(stacks.first).to_contain_text("idle")
        expect(page.locator("#sort-slug")).to_be_focused()
        page.locator("#tab-drift").press("Enter")
        expect(page).to_have_url(f"{url}{WEEK}&sort=slug&tab=drift")
        expect(page.locator(".panel:visible h2")).to_have_text(["Drift"])
        assert_usable(page)

        page.emulate_media(media="print")
        expect(page.locator(".panel:visible")).to_have_count(len(layout.TABS))
