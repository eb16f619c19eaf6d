"""What a deactivation and a reset end, and what a reload does not make twice."""

from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.urls import reverse

from apps.accounts.models import Role
from apps.accounts.tokens import token_issue
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.githosts.models import Connection
from apps.notifications.channels import channel_create
from tests.support.api_calls import Caller, calling_as
from tests.support.cast import PASSWORD, make_user
from tests.support.html_forms import form_in
from tests.support.runs import as_user, read, words
from tests.support.sign_on import code_of, enrol, is_signed_in, sign_in

HOOK = {"name": "hook", "url": "https://hooks.example.com/in"}


def leave_and_return(cast, user):
    for is_active in (False, True):
        calling_as(cast.admin).ok("PATCH", f"/users/{user.pk}", {"is_active": is_active})


def works(caller):
    return caller.call("GET", "/me").status_code == 200


def test_reactivating_brings_back_no_session_token_or_link(cast):
    leaver, robot = make_user("leaver", Role.ADMIN), make_user("robot", is_service=True)
    browser, own = as_user(leaver), calling_as(leaver)
    made = [
        Caller(own.ok("POST", path, {"name": "next"})["secret"])
        for path in ("/me/tokens", f"/users/{robot.pk}/tokens")
    ]
    made.append(Caller(token_issue(actor=leaver.actor, user=robot, name="on the page")[1]))
    unrelated = Caller(token_issue(actor=cast.admin.actor, user=robot, name="other")[1])
    link = urlsplit(own.ok("POST", f"/users/{leaver.pk}/password-link")["link"]).path
    assert all(map(works, (own, *made)))
    assert Client().get(link).status_code == 200
    assert "“on the page” for robot" in read(cast.admin, reverse("admin-user", args=[leaver.pk]))

    leave_and_return(cast, leaver)
    assert not is_signed_in(browser)
    assert not any(map(works, (own, *made)))
    assert works(unrelated)
    assert Client().get(link).status_code == 404
    assert Event.objects.filter(action="token.revoked", actor_name="admin").count() == 4
    sign_in(browser, "leaver")
    assert is_signed_in(browser)


def test_a_sign_in_that_awaits_its_code_ends_too(cast, client):
    app, _ = enrol(cast.viewer)
    sign_in(client, "viewer")
    leave_and_return(cast, cast.viewer)
    client.post(reverse("sign-in-code"), {"code": code_of(app)})
    assert not is_signed_in(client)


def test_another_change_of_the_account_ends_nothing(cast):
    browser, token = as_user(cast.viewer), calling_as(cast.viewer)
    calling_as(cast.admin).ok("PATCH", f"/users/{cast.viewer.pk}", {"full_name": "Vi"})
    assert is_signed_in(browser)
    assert works(token)


def test_a_reset_of_the_second_factor_signs_every_browser_out(cast, client):
    app, _ = enrol(cast.approver1)
    sign_in(client, "approver1")
    client.post(reverse("sign-in-code"), {"code": code_of(app)})
    assert is_signed_in(client)
    calling_as(cast.admin).ok("DELETE", f"/users/{cast.approver1.pk}/second-factor")
    assert not is_signed_in(client)


def test_removing_ones_own_signs_out_the_other_browsers(cast):
    app, _ = enrol(cast.approver1)
    here, lost = as_user(cast.approver1), as_user(cast.approver1)
    proof = {"password": PASSWORD, "code": code_of(app), "remove": ""}
    here.post(reverse("account-second-factor"), proof)
    assert (is_signed_in(here), is_signed_in(lost)) == (True, False)


@pytest.fixture
def forms(cast, repository):
    """For each form that shows a secret: its address, and what is typed at each of two visits."""
    robot = make_user("robot", is_service=True)
    channel = channel_create(actor=SHELL, kind="webhook", **HOOK)
    github = {"kind": "github", "api_url": "https://git.example.com/api", "project": "acme/infra"}

    def recovery_codes():
        app, _ = enrol(cast.admin)
        codes = (code_of(app), code_of(app, seconds_ahead=30))
        typed = [{"password": PASSWORD, "code": code} for code in codes]
        return reverse("account-second-factor"), typed

    def webhook_secret():
        row = Connection.objects.create(repository=repository, webhook_secret="old", **github)
        return reverse("admin-git-host-secret", args=[row.pk]), [{}, {}]

    named = [{"name": "ci"}] * 2
    return {
        "own token": lambda: (reverse("account"), named),
        "service token": lambda: (reverse("admin-user-token-new", args=[robot.pk]), named),
        "link": lambda: (reverse("admin-user-password-link", args=[cast.viewer.pk]), [{}, {}]),
        "recovery codes": recovery_codes,
        "new channel": lambda: (
            f"{reverse('admin-channel-new')}?kind=webhook",
            [HOOK | {"name": name} for name in "ab"],
        ),
        "signing secret": lambda: (reverse("admin-channel-secret", args=[channel.pk]), [{}, {}]),
        "new connection": lambda: (
            reverse("admin-git-host-new"),
            [github | {"repository": repository.pk, "api_token": "made-up-token"}],
        ),
        "webhook secret": webhook_secret,
    }


@pytest.mark.parametrize(
    "name",
    [
        *("own token", "service token", "link", "recovery codes"),
        *("new channel", "signing secret", "new connection", "webhook secret"),
    ],
)
def test_a_reload_makes_nothing_and_a_newly_opened_form_does(cast, forms, name):
    path, visits = forms[name]()
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(cast.admin)
    for typed in visits:
        opened = form_in(browser.get(reverse("account")), having="csrfmiddlewaretoken")
        sent = {"csrfmiddlewaretoken": opened["csrfmiddlewaretoken"], **typed}
        assert "data-copies-snippet autofocus" in browser.post(path, sent).text
        last = Event.objects.last()
        assert "nothing new was made" in words(browser.post(path, sent, follow=True))
        assert Event.objects.last() == last
