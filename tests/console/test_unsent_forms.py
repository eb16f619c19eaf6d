"""A form that is sent after its sign-in has ended."""

import pytest
from django.test import Client

from tests.support.browser import browsing, find_chromium
from tests.support.cast import PASSWORD
from tests.support.html_forms import form_in
from tests.support.pages_server import serving_pages
from tests.support.runs import waiting, words

UNSENT = "Nothing was done, because your sign-in had ended."


def sign_in(client, response):
    """From the redirect to the sign-in page, to wherever that leads."""
    assert "Your sign-in has ended, so nothing was done" in words(client.get(response.url))
    return client.post(response.url, {"username": "approver1", "password": PASSWORD}, follow=True)


@pytest.mark.parametrize(
    ("referer", "query"),
    [
        ("http://testserver{page}?q=web", "?q=web"),
        # The page that showed a refusal has the form's own address.
        ("http://testserver{page}reject/", ""),
        ("http://elsewhere.example/stacks/", ""),
        ("http://testserver//elsewhere.example/", ""),
        ("", ""),
    ],
)
def test_signing_in_leads_back_to_the_run_and_approves_nothing(cast, stack, client, referer, query):
    run = waiting(cast, stack)
    page = f"/runs/{run.pk}/"
    headers = {"Referer": referer.format(page=page)}
    back = sign_in(client, client.post(f"{page}approve/", {"digest": run.digest}, headers=headers))
    assert back.redirect_chain[-1][0] == page + query
    assert UNSENT in words(back)
    assert not run.decisions.exists()
    assert UNSENT not in words(client.get(page))


def test_htmx_is_told_to_leave_the_page(cast, stack, client):
    headers = {"HX-Request": "true", "Referer": "http://testserver/stacks/web/"}
    response = client.post("/stacks/web/plan/", headers=headers)
    assert response.status_code == 401
    assert response["HX-Redirect"] == "/accounts/login/?next=/stacks/web/"


def test_signing_out_twice_leads_nowhere_afterwards(db, client):
    assert client.post("/accounts/logout/").url == "/accounts/login/"


def test_a_page_from_before_a_new_sign_in_is_shown_again(cast, stack):
    client, path = Client(enforce_csrf_checks=True), "/stacks/web/plan/"
    client.force_login(cast.requester)
    form = form_in(client.get(path), having="mode")
    client.cookies["csrftoken"] = "n" * 32
    elsewhere = client.post(path, form, headers={"Referer": "http://elsewhere.example/"})
    assert elsewhere.status_code == 403
    ours = client.post(path, form, headers={"Referer": f"http://testserver{path}"}, follow=True)
    assert UNSENT in words(ours)
    assert not stack.runs.exists()


@pytest.mark.slow
def test_the_browser_refills_the_form_for_the_same_person_and_keeps_no_secret(cast, stack):
    run = waiting(cast, stack)

    def sign_in_as(page, username):
        page.get_by_label("Username").fill(username)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(lambda url: "/login/" not in url)

    def send_signed_out(page, button):
        page.context.clear_cookies(name="sessionid")
        button.click()
        page.wait_for_url("**/login/**")

    with serving_pages() as (url, _), browsing(find_chromium(), url) as browser:
        page = browser.sign_in("approver1")
        page.goto(f"/runs/{run.pk}/")
        comment = page.get_by_label("Comment")
        comment.fill("Read twice.\nFine.")
        send_signed_out(page, page.locator("#approve"))
        sign_in_as(page, "approver1")
        assert comment.input_value() == "Read twice.\nFine."

        page.context.clear_cookies(name="sessionid")
        page.get_by_role("link", name="Sign in again").click()
        sign_in_as(page, "approver1")
        assert comment.input_value() == "Read twice.\nFine."

        send_signed_out(page, page.locator("#approve"))
        sign_in_as(page, "admin")
        assert comment.input_value() == ""

        page.goto("/stacks/web/settings/variables/new/")
        page.locator("#id_name").fill("password")
        page.locator("#id_value").fill("made-up-secret")
        page.locator("#id_secret").check()
        send_signed_out(page, page.get_by_role("button", name="Save variable"))
        assert "made-up-secret" not in page.evaluate("JSON.stringify(sessionStorage)")
        sign_in_as(page, "admin")
        assert page.locator("#id_name").input_value() == "password"
        assert page.locator("#id_secret").is_checked()
        browser.forgive("401")
    assert not run.decisions.exists()
