"""From a file that someone deleted to a closed incident, in Chromium and with a real engine."""

from playwright.sync_api import expect

from tests.support.browser import assert_usable, browsing, find_chromium
from tests.support.portal import eventually

SETTINGS_FILE = """
resource "local_file" "settings" {
  filename = "/cloud/%s.conf"
  content  = "workers = 4"
}
"""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_drift_is_found_reverted_and_its_incident_closed(portal, repo, slug):
    repo.commit({"main.tf": SETTINGS_FILE % slug})
    portal.add_stack(slug, repo)
    portal.ship(slug)
    settings_file = portal.cloud / f"{slug}.conf"
    settings_file.unlink()

    with browsing(find_chromium(), portal.url) as browser:
        page = browser.sign_in("requester")
        page.goto(f"/stacks/{slug}/drift/")
        press(page, "Check now")
        expect(page.locator("#run-report")).to_contain_text("local_file.settings was deleted")
        assert_usable(page)

        page.goto("/drift/")
        assert_usable(page)
        page.get_by_role("row").filter(has_text=slug).get_by_text("local_file.settings").click()
        expect(page.get_by_role("radio", name="Managed elsewhere")).to_be_disabled()
        incident_url = page.url
        page.get_by_label("Owner", exact=True).select_option("requester")
        press(page, "Assign")
        expect(page.get_by_role("status")).to_contain_text("requester now owns this incident")
        page.get_by_role("radio", name="Revert it").check()
        page.get_by_label("Note", exact=True).fill("A clean-up script took it")
        press(page, "Save the triage")
        expect(page.locator("#triage")).to_have_text("Revert it")
        assert_usable(page)
        page.get_by_role("link", name="Open the plan").click()
        expect(page.locator("#status")).to_have_text("Needs approval")

        for name in ("approver1", "approver2"):
            approver = browser.sign_in(name)
            approver.goto(page.url)
            approver.locator("#decide").get_by_role("checkbox").check()
            approver.get_by_label("Reason").fill("It is still needed")
            press(approver, "Approve")
            expect(page.locator("#run-side")).to_contain_text(f"{name} approved")
            approver.close()
        press(page, "Apply to prod")
        expect(page.locator("#status")).to_have_text("Applied")
        assert settings_file.read_text() == "workers = 4"

        eventually(lambda: portal.viewer.ok("GET", f"/stacks/{slug}")["drift"] == "in_sync")
        page.goto(incident_url)
        expect(page.locator("#triage")).to_have_text("Closed")
        page.get_by_role("link", name=slug).click()
        expect(page.get_by_role("heading", name="In sync")).to_be_visible()
        assert_usable(page)

        admin = browser.sign_in("admin")
        for path in ("/drift/environments/prod/", f"/stacks/{slug}/settings/drift/"):
            admin.goto(path)
            admin.get_by_role("radio", name="On a schedule").check()
            assert_usable(admin)
        admin.get_by_label("Cron expression").fill("30 6 * * MON")
        press(admin, "Save schedule")
        expect(admin.get_by_text("At 06:30 on Monday")).to_be_visible()
