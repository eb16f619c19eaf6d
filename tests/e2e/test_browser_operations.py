"""A state operation in Chromium, against a real portal and engine."""

from playwright.sync_api import expect

from tests.support.browser import assert_usable, browsing, find_chromium

SERVER = 'resource "terraform_data" "%s" { input = "kept" }\n'


def test_a_move_goes_from_its_form_to_a_written_state(portal, repo, slug):
    repo.commit({"main.tf": SERVER % "old"})
    portal.add_stack(slug, repo)
    portal.ship(slug)
    repo.commit({"main.tf": SERVER % "new"}, message="Rename the server")

    with browsing(find_chromium(), portal.url) as browser:
        page = browser.sign_in("requester")
        page.goto(f"/stacks/{slug}/resources/")
        page.get_by_role("link", name="Move terraform_data.old", exact=True).click()
        expect(page.get_by_label("Present address")).to_have_value("terraform_data.old")
        page.get_by_label("New address").fill("terraform_data.new")
        page.get_by_label("Reason").fill("Follow the rename")
        assert_usable(page)
        page.get_by_role("button", name="Rehearse it").click()

        expect(page.locator("#status")).to_have_text("Needs approval")
        expect(page.get_by_label("Addresses affected")).to_contain_text("terraform_data.new")
        expect(page.locator("#operation pre")).to_contain_text("from = terraform_data.old")
        expect(page.locator("#run-diff")).to_contain_text("It found no changes")
        assert_usable(page)

        portal.approve(portal.run({"id": int(page.url.split("/")[-2])}))
        page.get_by_role("button", name="Write the state in").click()
        expect(page.locator("#status")).to_have_text("Applied")
        expect(page.get_by_role("link", name="restore serial")).to_be_visible()
        assert_usable(page)

    portal.plan(slug, expect="no_changes")
