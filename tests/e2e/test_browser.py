"""The whole path in Chromium, against a real portal."""

import json
from functools import partial

import pytest
from playwright.sync_api import expect

from tests.support.big_plan import DATABASE, aws_plan
from tests.support.browser import assert_usable, browsing, find_chromium
from tests.support.hcl import ONE_RESOURCE, paused
from tests.support.runs import planned, releases

SERVER = """
resource "terraform_data" "server" { triggers_replace = "%s" }
output "size" { value = terraform_data.server.triggers_replace }
"""


@pytest.fixture(scope="module")
def chromium():
    return find_chromium()


@pytest.fixture
def open_browser(chromium, portal):
    return partial(browsing, chromium, portal.url)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_three_people_take_a_change_from_plan_to_applied(open_browser, portal, repo, slug):
    repo.commit({"main.tf": SERVER % "small"})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "CLOUD_KEY", "made-up-key", kind="env", secret=True, phase="apply")
    portal.ship(slug)
    repo.commit({"main.tf": SERVER % "large" + paused(slug)}, message="Grow the server")

    with open_browser() as browser:
        requester, first, second = map(browser.sign_in, ("requester", "approver1", "approver2"))
        requester.get_by_role("link", name="Stacks", exact=True).click()
        requester.get_by_label("Search").fill(slug)
        requester.wait_for_url(f"/stacks/?q={slug}")
        assert_usable(requester)
        requester.get_by_role("link", name=slug).click()
        press(requester, "Plan")
        expect(requester.locator("#status")).to_have_text("Needs approval")
        expect(requester.locator("#resource-0")).to_contain_text('"small" → "large"')
        expect(requester.get_by_role("button", name="Apply")).to_be_disabled()

        first.goto("/approvals/")
        assert_usable(first)
        first.get_by_role("row").filter(has_text=slug).get_by_text("Grow the server").click()
        expect(first.locator("#decide")).to_contain_text("CLOUD_KEY")
        assert_usable(first)
        second.goto(first.url)
        second.locator("#run-side").get_by_role("textbox").fill("Half")
        second.get_by_role("link", name="1 to replace").click()
        expect(second.locator("#results")).to_contain_text("The filter hides 3 of 4 changes")
        second.locator("#run-side").get_by_role("textbox").press("End")
        second.keyboard.type(" a")
        press(first, "Approve")
        expect(second.locator("#run-side")).to_contain_text("approver1 approved")
        second.keyboard.type(" thought")
        second.keyboard.press("Tab")
        second.keyboard.press("Enter")
        expect(requester.locator("#run-side")).to_contain_text("Half a thought")

        press(requester, "Apply to prod")
        for page in (requester, first):
            steps = page.locator("#run-activity").get_by_role("listitem")
            in_progress = steps.filter(has_text="terraform_data.second")
            expect(in_progress).to_contain_text("in progress")
            expect(page.get_by_role("log")).to_contain_text("terraform_data.first: created")
        assert_usable(requester)
        (portal.cloud / f"{slug}.go").touch()
        expect(requester.locator("#status")).to_have_text("Applied")
        expect(requester.locator("#poller")).to_have_count(0)
        whole_log = requester.request.get(f"{requester.url}log/").text()
        assert requester.locator("#log-text").text_content() == whole_log

        requester.get_by_role("link", name="Open the stack").click()
        expect(requester.get_by_label("Figures")).to_contain_text("Replaces applied1")
        assert_usable(requester)
        requester.get_by_role("link", name="Resources").click()
        requester.get_by_role("searchbox").fill("server")
        expect(requester.locator("tbody tr")).to_have_count(1)
    assert (portal.cloud / slug).read_text() == "ran\n"


def test_a_comment_outlives_a_plan_that_is_discarded_meanwhile(open_browser, portal, repo, slug):
    repo.commit({"main.tf": ONE_RESOURCE % "one"})
    portal.add_stack(slug, repo)
    run = portal.plan(slug)

    with open_browser() as browser:
        approver, requester = map(browser.sign_in, ("approver1", "requester"))
        assert_usable(approver)
        for page in (approver, requester):
            page.goto(f"/runs/{run['id']}/")
        approver.locator("#run-side").get_by_role("textbox").fill("Not yet sent")
        press(requester, "Discard")
        expect(approver.locator("#status")).to_have_text("Discarded")
        expect(approver.locator("#run-side").get_by_role("textbox")).to_have_value("Not yet sent")
        expect(requester.locator("#run-side").get_by_role("textbox")).to_have_count(0)

        repo.commit({"main.tf": 'resource "terraform_data" "one" { sise = 1 }\n'})
        press(requester, "Plan again")
        expect(requester.locator("#run-diagnostics")).to_contain_text("main.tf, line 1")
        assert_usable(requester)

        press(requester, "Switch between light and dark")
        requester.reload()
        expect(requester.locator("html")).to_have_attribute("data-bs-theme", "dark")


def test_an_uploaded_plan_is_read_by_keyboard_and_on_a_phone(open_browser, tmp_path):
    plan = json.loads(aws_plan(40, one_destroy=True))
    queue = {"name": "mail", "delay_seconds": 5}
    plan["resource_changes"] += [
        *releases(3),
        planned("aws_sqs_queue.old", "delete", before=queue),
        planned("aws_sqs_queue.new", "create", after=queue),
    ]
    [database] = plan["prior_state"]["values"]["root_module"]["resources"]
    reader = {**database, "address": "aws_instance.app", "depends_on": [DATABASE]}
    plan["prior_state"]["values"]["root_module"]["resources"].append(reader)
    (tmp_path / "plan.json").write_text(json.dumps(plan))

    with open_browser() as browser:
        page = browser.sign_in("viewer")
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.get_by_role("link", name="Read a plan").click()
        page.get_by_label("choose a file").set_input_files(tmp_path / "plan.json")
        expect(page.get_by_role("list", name=f"What depends on {DATABASE}")).to_be_visible()
        page.set_viewport_size({"width": 390, "height": 660})
        expect(page.get_by_role("link", name=DATABASE).first).to_be_in_viewport(ratio=1)

        page.get_by_role("link", name=DATABASE).first.click()
        page.keyboard.press("o")
        expect(page.locator("#resource-0")).not_to_have_attribute("open", "")
        page.keyboard.press("j")
        expect(page.locator("#resource-1 > summary")).to_be_focused()
        page.keyboard.press("/")
        page.keyboard.type("aws_sqs_queue.")
        page.wait_for_url("**/?q=aws_sqs_queue.")
        page.get_by_role("button", name="Copy").first.click()
        assert "moved {" in page.evaluate("navigator.clipboard.readText()")
        page.get_by_text("List all 3").click()
        page.get_by_role("link", name="aws_sqs_queue.jobs[2]").click()
        expect(page.locator("details.change")).to_have_count(1)
        page.get_by_role("link", name="Show everything").click()
        expect(page.locator("details.change")).to_have_count(20)
        page.get_by_label("Action").select_option("delete")
        expect(page.locator("details.change")).to_have_count(2)
        assert_usable(page)
        press(page, "Delete")
        expect(page.get_by_role("status")).to_contain_text("The review is deleted.")
