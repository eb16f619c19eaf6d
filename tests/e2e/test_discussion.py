"""An approver asks a question from a phone."""

from playwright.sync_api import expect

from apps.discussions.comments import comment_add
from tests.support.browser import assert_usable, browsing, find_chromium
from tests.support.pages_server import serving_pages
from tests.support.runs import change, waiting

ONE, TWO = "terraform_data.one", "terraform_data.two"


def test_a_question_on_a_resource_outlasts_updates_refusals_and_a_reload(cast, stack):
    run = waiting(cast, stack, [change(ONE, after={"a": 1}), change(TWO, after={"b": 2})])
    requester = cast.requester.actor
    with serving_pages() as (url, call), browsing(find_chromium(), url) as browser:
        page = browser.sign_in("approver1")
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(f"/runs/{run.pk}/")
        card, text = page.locator(f'[data-card="{TWO}"]'), page.locator("#comment-text")
        card.get_by_role("link", name="Discuss").click()
        card.get_by_role("textbox").fill("x" * 4001)
        page.click("#send-comment")
        expect(card).to_contain_text("this has 4,001")
        expect(text).to_have_value("x" * 4001)

        text.fill("Why <b>two</b>?")
        call(lambda: comment_add(actor=requester, run=run, text="It is new.", address=TWO))
        expect(card).to_contain_text("It is new.")
        expect(text).to_be_focused()
        page.fill("#search", "one")
        expect(card).to_have_count(0)
        expect(text).to_have_value("Why <b>two</b>?")
        page.click("#send-comment")
        expect(page.locator("#discussion .comment")).to_have_count(2)
        expect(text).to_have_value("")

        text.fill("And the rest?")
        page.click("#approve")
        expect(page.locator("#withdraw")).to_be_visible()
        expect(text).to_have_value("And the rest?")
        expect(card.locator(".comment-text")).to_have_text(["It is new.", "Why <b>two</b>?"])
        assert_usable(page)
