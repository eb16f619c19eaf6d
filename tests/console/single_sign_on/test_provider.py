"""Signing in through a real OpenID Connect provider."""

import base64
import hashlib
import runpy
import time
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
import time_machine
import trustme
from click.testing import CliRunner
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.urls import reverse

from apps.accounts.models import GlobalGrant, Role, User
from apps.accounts.passwords import password_token_create, setup_token
from apps.accounts.services import global_grant_create, team_save
from apps.accounts.tokens import token_create
from apps.approvals.quorum import quorum_of
from apps.approvals.services import run_approve
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Conflict
from apps.signon.groups import mapping_create, mapping_delete
from apps.signon.models import GroupMapping
from apps.signon.rules import rule_save
from iacportal import settings as real_settings
from iacportal.cli.admin import password_link
from tests.console.single_sign_on.conftest import OPS, verified
from tests.support.cast import PASSWORD
from tests.support.mirror import Proxy
from tests.support.net import free_port
from tests.support.runs import as_user, read, waiting, words
from tests.support.sign_on import is_signed_in, provider_with_tls

pytestmark = pytest.mark.usefixtures("team")

DISCOVERY = "/.well-known/openid-configuration"


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("OIDC_ISSUER", "http://id.example.com", "must start with https"),
        ("OIDC_ISSUER", "https://id.example.com", "IACPORTAL_OIDC_CLIENT_ID"),
        ("PASSWORD_SIGN_IN", "off", "Nobody could sign in"),
    ],
)
def test_unsafe_or_incomplete_settings_stop_the_start(monkeypatch, name, value, advice):
    monkeypatch.setenv(f"IACPORTAL_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=advice):
        runpy.run_path(real_settings.__file__)


def test_a_member_of_a_mapped_group_gets_an_account_and_its_team(client, provider, team):
    profile = {"preferred_username": "ana maría", "name": "Ana", "email": "ana@example.org"}
    start = f"{reverse('sign-on')}?next=/stacks/"
    reply = provider.sign_in(client, "s1", start=start, email_verified=True, **profile, **OPS)
    assert reply.url == "/stacks/"
    user = team.members.get()
    assert (user.username, user.full_name, user.email) == ("ana-mar-a", "Ana", "ana@example.org")
    assert not user.has_usable_password()
    assert "You sign in with your organization" in words(client.get(reverse("account")))
    event = Event.objects.last()
    assert (event.action, event.details["method"]) == ("user.signed_in", "single sign-on")


def test_the_code_is_redeemed_with_its_pkce_verifier_once_and_in_one_browser(client, provider):
    provider.knows("ana", **OPS)
    url = client.get(reverse("sign-on"), {"next": "//elsewhere.example"}).url
    back = provider.answer(url, sub="ana")
    assert "began elsewhere" in words(Client().get(back), 403)
    assert client.get(back).url == "/"
    assert client.get(back).status_code == 403
    digest = hashlib.sha256(provider.token_requests[-1]["code_verifier"].encode()).digest()
    assert query_of(url)["code_challenge"] == base64.urlsafe_b64encode(digest).decode().strip("=")


def test_a_token_made_for_another_request_is_refused(client, provider):
    provider.knows("ana", **OPS)
    url = client.get(reverse("sign-on")).url.replace("nonce=", "nonce=other")
    back = provider.answer(url, sub="ana")
    assert client.get(back).status_code == 502
    assert client.get(back).status_code == 403
    assert not is_signed_in(client)


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({}, 302),
        ({"iss": "https://other.example"}, 502),
        ({"aud": ["another client"]}, 502),
        ({"exp": 1}, 502),
        ({"nonce": None}, 502),
        ({"sub": "not who the user info describes"}, 502),
    ],
)
def test_an_id_token_is_for_this_portal_this_person_and_now(client, provider, claims, status):
    def reissue(tokens):
        issued = jwt.decode(tokens["id_token"], options={"verify_signature": False})
        return {"id_token": jwt.encode(issued | claims, "k" * 32)}

    provider.edits["/oauth2/token"] = reissue
    assert provider.sign_in(client, "ana", **OPS).status_code == status
    assert is_signed_in(client) == (status == 302)


def test_a_provider_under_another_name_gets_neither_browser_nor_secret(client, provider, cast):
    back = provider.answer(client.get(reverse("sign-on")).url, sub="ana")
    provider.edits[DISCOVERY] = lambda _: {"issuer": "https://other.example"}
    provider.token_requests.clear()
    assert client.get(back).status_code == client.get(reverse("sign-on")).status_code == 502
    assert not provider.token_requests
    assert "calls itself https://other.example" in read(cast.admin, reverse("admin-sign-on"))


def test_each_tab_has_ten_minutes_to_come_back(client, provider):
    provider.knows("ana", **OPS)
    urls = [client.get(reverse("sign-on")).url for _ in range(2)]
    first, second = (provider.answer(url, sub="ana") for url in urls)
    assert client.get(first).status_code == 302
    with time_machine.travel(time.time() + 601):
        assert "has expired" in words(client.get(second), 403)
    assert client.get(second).status_code == 302


@pytest.mark.parametrize(("method", "is_in_form"), [("post", True), ("basic", False)])
def test_the_secret_goes_as_the_provider_asks_and_a_brief_token_will_do(
    client, provider, method, is_in_form
):
    methods = ["client_secret_basic", f"client_secret_{method}"]
    provider.edits[DISCOVERY] = lambda _: {"token_endpoint_auth_methods_supported": methods}
    provider.edits["/oauth2/token"] = lambda _: {"expires_in": 30}
    provider.sign_in(client, "ana", **OPS)
    assert is_signed_in(client)
    assert ("client_secret" in provider.token_requests[-1]) == is_in_form


@pytest.mark.usefixtures("provider")
def test_the_environment_gives_the_proxy_and_the_ca(client, cast, settings, monkeypatch, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with provider_with_tls(authority) as provider, Proxy(provider.server) as proxy:
        settings.OIDC_ISSUER = provider.url
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("https_proxy", proxy.url)
        assert "CERTIFICATE_VERIFY_FAILED" in read(cast.admin, reverse("admin-sign-on"))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        provider.knows("ana", **OPS)
        back = provider.answer(client.get(reverse("sign-on")).url, sub="ana")
        proxy.requests.clear()
        client.get(back)
    assert is_signed_in(client)
    assert set(proxy.requests) == {urlsplit(provider.url).netloc}


@pytest.mark.parametrize(
    "claims", [{}, {"groups": ["OPS", "sales", 7, "\0"]}, {"groups": {"ops": 1}}]
)
def test_nobody_else_gets_an_account(client, provider, claims):
    assert "which group to join" in words(provider.sign_in(client, "eve", **claims), 403)
    assert not User.objects.filter(username="eve").exists()
    assert Event.objects.last().action == "user.sign_in_failed"


@pytest.mark.parametrize("later", [{}, {"groups": []}, {"groups": "sales"}])
def test_leaving_the_group_takes_the_role_from_tokens_and_approvals(
    client, provider, cast, stack, later
):
    provider.sign_in(client, "ana", groups="ops")
    ana, run = User.objects.get(username="ana"), waiting(cast, stack)
    by_hand = team_save(actor=SHELL, name="By hand", members=[ana])
    headers = {"Authorization": f"Bearer {token_create(actor=SHELL, user=ana, name='laptop')}"}
    run_approve(actor=ana.actor, run=run, digest=run.digest)
    assert Client().get("/api/v1/stacks/web", headers=headers).status_code == 200
    provider.sign_in(Client(), "ana", **later)
    assert list(ana.teams.all()) == [by_hand]
    assert Client().get("/api/v1/stacks/web", headers=headers).status_code == 404
    assert client.get("/stacks/web/").status_code == 404
    assert quorum_of(run).counted == []
    followed = Event.objects.filter(action="user.teams_followed").last()
    assert followed.details == {"joined": [], "left": ["Platform"]}
    warned = "without a groups claim" in read(cast.admin, reverse("admin-sign-on"))
    assert warned == (not later)


def test_removing_a_mapping_removes_only_those_it_alone_put_in_the_team(provider, cast, team):
    mapping_create(actor=SHELL, group="sre", team=team)
    team.members.add(cast.viewer)
    provider.sign_in(Client(), "ana", **OPS)
    provider.sign_in(Client(), "bo", groups=["ops", "sre"])
    mapping = GroupMapping.objects.get(group="ops")
    as_user(cast.admin).post(reverse("admin-group-mapping-delete", args=[mapping.pk]))
    assert [user.username for user in team.members.all()] == ["bo", "viewer"]


def test_the_mapping_that_gives_the_last_administrator_stays(provider, cast, team):
    global_grant_create(actor=SHELL, role=Role.ADMIN, team=team)
    provider.sign_in(Client(), "ana", **OPS)
    GlobalGrant.objects.filter(user=cast.admin).delete()
    with pytest.raises(Conflict, match="without an administrator"):
        mapping_delete(actor=SHELL, mapping=GroupMapping.objects.get())
    assert team.members.exists()


@pytest.mark.parametrize(
    ("age", "claims", "may_approve"),
    [
        (0, {"amr": ["pwd", "mfa"]}, True),
        (0, {"acr": "gold"}, True),
        (0, {"amr": ["otp"], "acr": "bronze"}, False),
        (3600, {"amr": ["mfa"]}, False),
        (-3600, {"amr": ["mfa"]}, False),
        (None, {"amr": ["mfa"]}, False),
    ],
)
def test_only_what_the_provider_says_of_a_sign_in_meets_a_rule(
    client, provider, cast, stack, settings, age, claims, may_approve
):
    settings.OIDC_MFA_ACR = ["gold"]
    rule_save(actor=SHELL, environment=cast.prod, sign_in_minutes=10, needs_second_factor=True)
    run = waiting(cast, stack)
    provider.sign_in(client, "ana", **OPS)
    confirm = f"{reverse('account-confirm')}?second_factor=1&next=/runs/{run.pk}/"
    asked = query_of(client.get(confirm).url)
    assert (asked["prompt"], asked["max_age"], asked["acr_values"]) == ("login", "0", "gold")
    at = None if age is None else int(time.time()) - age
    reply = provider.sign_in(client, "ana", start=confirm, auth_time=at, **claims, **OPS)
    assert reply.url == f"/runs/{run.pk}/"
    client.post(reverse("run-approve", args=[run.pk]), {"digest": run.digest})
    assert run.decisions.exists() == may_approve


def test_another_persons_sign_in_confirms_nothing(client, provider):
    provider.sign_in(client, "ana", **OPS)
    reply = provider.sign_in(client, "bo", start=reverse("account-confirm"), **OPS)
    assert "Try again as ana" in words(reply, 403)


def test_a_refusal_or_an_outage_at_the_provider_is_explained(client, provider, cast, settings):
    back = provider.answer(client.get(reverse("sign-on")).url, action="deny")
    assert "not signed in" in words(client.get(back), 403)
    assert "Status Answers" in read(cast.admin, reverse("admin-sign-on"))
    settings.OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"
    assert "did not answer as expected" in words(client.get(reverse("sign-on")), 502)
    assert "Connection refused" in read(cast.admin, reverse("admin-sign-on"))
    settings.OIDC_ISSUER = ""
    assert client.get(reverse("sign-on")).status_code == 404
    assert "Sign in with" not in client.get(reverse("sign-in")).text


def test_with_passwords_off_only_the_provider_signs_people_in(client, provider, cast, settings):
    token = password_token_create(actor=SHELL, user=cast.viewer)
    GlobalGrant.objects.filter(role=Role.ADMIN).delete()
    settings.PASSWORD_SIGN_IN = False
    assert 'name="password"' not in client.get(reverse("sign-in")).text
    form = {"username": "viewer", "password": PASSWORD, "password_again": PASSWORD}
    for url in (
        reverse("sign-in"),
        reverse("password-link", args=[cast.viewer.pk, token]),
        reverse("setup", args=[setup_token()]),
    ):
        assert "switched off" in words(client.post(url, form), 403)
    assert as_user(cast.viewer).post(reverse("account-confirm"), form).status_code == 403
    assert not is_signed_in(client)
    provider.sign_in(client, "ana", **OPS)
    assert is_signed_in(client)


def test_the_servers_shell_gives_a_linked_person_a_password_again(client, provider, monkeypatch):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")
    provider.sign_in(Client(), "ana", **OPS)
    assert "Add --unlink" in CliRunner().invoke(password_link, ["ana"]).output
    link = CliRunner().invoke(password_link, ["ana", "--unlink"]).output.strip()
    client.post(link, {"password": PASSWORD, "password_again": PASSWORD})
    assert is_signed_in(client)
    assert Event.objects.get(action="user.unlinked").actor_name == "server shell"


def test_mappings_and_links_are_managed_through_the_api(provider, cast):
    token = token_create(actor=SHELL, user=cast.admin, name="script")
    api, url = Client(headers={"Authorization": f"Bearer {token}"}), "/api/v1/group-mappings"
    status = api.get("/api/v1/sign-on")
    assert (status.json()["issuer"], status.json()["problem"]) == (provider.url, "")
    assert "made-up secret" not in status.text
    made = api.post(url, {"group": " sre ", "team": "Platform"}, "application/json").json()
    assert api.get(url, {"group": "sre"}).json() == [made]
    for group, team in (("sre", "Platform"), ("", "Platform"), ("g" * 256, "Platform"), ("a", "b")):
        assert api.post(url, {"group": group, "team": team}, "application/json").status_code == 422
    assert api.delete(f"{url}/{made['id']}").status_code == 204
    provider.sign_in(Client(), "s1", **verified(cast.viewer), **OPS)
    url = f"/api/v1/users/{cast.viewer.pk}/sign-on"
    seen = {"subject": "s1", "groups": ["ops"], "domain": ""}
    assert api.get(url).json() == {"has_second_factor": False, **seen}
    assert [api.delete(url).status_code for _ in range(2)] == [204, 409]


# Addresses, and one person with two accounts
