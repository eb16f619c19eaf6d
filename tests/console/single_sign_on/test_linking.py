"""Which account a person from the provider is, and who has had a way into it."""

import html
import re

import pytest
from django.test import Client
from django.urls import reverse

from apps.accounts.models import Opening, User
from apps.accounts.passwords import password_token_create
from apps.approvals.quorum import quorum_of
from apps.approvals.services import run_approve
from apps.core.actor import SERVER_SHELL as SHELL
from apps.plans.models import SealedPlan
from apps.signon.identities import is_linked
from tests.console.single_sign_on.conftest import OPS, verified
from tests.support.api_calls import calling_as
from tests.support.cast import PASSWORD, make_user
from tests.support.runs import applying, as_user, read, waiting, words
from tests.support.sign_on import enrol, is_signed_in, sign_in

pytestmark = pytest.mark.usefixtures("team")


def test_a_verified_address_links_an_account_which_then_has_no_password(client, provider, cast):
    provider.sign_in(client, "s1", **verified(cast.viewer))
    assert client.get(reverse("account")).context["user"] == cast.viewer
    assert "password is wrong" in sign_in(Client(), "viewer").text
    cast.viewer.refresh_from_db()
    token = password_token_create(actor=SHELL, user=cast.viewer)
    assert Client().get(reverse("password-link", args=[cast.viewer.pk, token])).status_code == 403
    assert provider.sign_in(Client(), "s2", **verified(cast.viewer), **OPS).status_code == 403
    assert "Subject s1" in read(cast.admin, reverse("admin-user", args=[cast.viewer.pk]))


def test_no_weaker_likeness_links_an_account(client, provider, cast):
    robot, gone = make_user("robot", is_service=True), make_user("gone")
    User.objects.filter(pk=gone.pk).update(is_active=False)
    enrol(cast.approver1)
    User.objects.filter(pk=cast.outsider.pk).update(email=cast.requester.email)
    for claims in (
        {"preferred_username": "Admin"},
        {"email": cast.admin.email},
        {"email": cast.admin.email, "email_verified": "false"},
        {"preferred_username": "robot", **verified(robot)},
        verified(gone),
        verified(cast.approver1),
        verified(cast.requester),
    ):
        assert provider.sign_in(client, "eve", **claims, **OPS).status_code == 403, claims
    assert not any(map(is_linked, User.objects.all()))


def test_a_deactivated_person_stays_out(client, provider):
    provider.sign_in(Client(), "ana", **OPS)
    User.objects.filter(username="ana").update(is_active=False)
    assert "deactivated" in words(provider.sign_in(client, "ana", **OPS), 403)


def test_people_link_their_own_account_with_its_password(provider, cast, team):
    client, url = as_user(cast.viewer), reverse("account-link")
    assert provider.url not in client.post(url, {"password": "a bad guess"}).text
    page = client.post(url, {"password": PASSWORD}).text
    onward = html.unescape(re.search(f'href="({provider.url}[^"]+)"', page)[1])
    provider.knows("s1", **OPS)
    assert client.get(provider.answer(onward, sub="s1")).url == reverse("account")
    assert is_signed_in(client)
    assert team.members.get() == cast.viewer


@pytest.mark.parametrize("said", [True, "true", "1"])
def test_entra_ids_word_for_a_verified_address_links_an_account(client, provider, cast, said):
    provider.sign_in(client, "s1", email=cast.viewer.email, xms_edov=said)
    assert is_linked(cast.viewer)


@pytest.mark.parametrize(
    "claims", [{"xms_edov": False}, {"xms_edov": "0"}, {"xms_edov": True, "email_verified": False}]
)
def test_an_address_that_entra_id_does_not_vouch_for_links_nothing(client, provider, cast, claims):
    assert provider.sign_in(client, "s1", email=cast.viewer.email, **claims).status_code == 403
    assert not is_linked(cast.viewer)


@pytest.mark.parametrize("claim", ["email", "preferred_username", "upn"])
@pytest.mark.parametrize("is_first_sign_in", [True, False])
def test_an_unverified_address_marks_its_user_as_an_author(
    client, provider, cast, stack, team, claim, is_first_sign_in
):
    if not is_first_sign_in:
        provider.sign_in(Client(), "s1", **OPS)
    provider.sign_in(client, "s1", **{claim: "Ana@example.org"}, **OPS)
    ana, run = team.members.get(), waiting(cast, stack)
    SealedPlan.objects.update(commits=[{"author_email": "ana@EXAMPLE.org"}])
    run_approve(actor=ana.actor, run=run, digest=run.digest)
    assert quorum_of(run).lacks_outsider
    assert ana.email == ""


def test_an_account_without_an_address_gets_it_once_it_is_verified(client, provider, team):
    provider.sign_in(Client(), "s1", email="ana@example.org", **OPS)
    provider.sign_in(client, "s1", email="ana@example.org", xms_edov=True, **OPS)
    assert team.members.get().email == "ana@example.org"


def test_an_account_that_the_provider_made_needs_no_confirming(client, provider, cast, stack, team):
    applying(cast, stack)
    provider.sign_in(client, "s1", email="ana@example.org", email_verified=True, **OPS)
    provider.sign_in(Client(), "s2", **verified(cast.approver1))
    assert not Opening.objects.exists()


def test_an_address_that_an_administrator_entered_is_their_way_in(client, provider, cast, stack):
    applying(cast, stack)
    calling_as(cast.admin).ok("PATCH", f"/users/{cast.approver1.pk}", {"email": "me@example.org"})
    assert not Opening.objects.exists()
    provider.sign_in(client, "s1", email="me@example.org", email_verified=True)
    assert "because admin entered the address" in words(client.get("/"))


@pytest.mark.parametrize("given_up", ["address", "link"])
def test_giving_up_an_address_or_a_link_yields_no_second_approver(
    client, provider, cast, stack, given_up
):
    applying(cast, stack)
    admin, claims = calling_as(cast.admin), verified(cast.admin)
    if given_up == "link":
        provider.sign_in(Client(), "s1", **claims)
        admin.ok("DELETE", f"/users/{cast.admin.pk}/sign-on")
        claims = {}
    admin.ok("PATCH", f"/users/{cast.admin.pk}", {"email": ""})
    provider.sign_in(client, "s1", **claims, **OPS)
    assert "because admin has had the same address or single sign-on" in words(client.get("/"))
