"""Google sends no groups, so its users come in by their Workspace domain."""

import pytest
from django.test import Client
from django.urls import reverse

from apps.accounts.models import Role, User
from apps.accounts.services import global_grant_create, team_save
from apps.core.actor import SERVER_SHELL as SHELL
from apps.signon.groups import mapping_create
from tests.support.api_calls import calling_as
from tests.support.runs import applying, as_user, read

ANA = {"email": "ana@acme.example", "email_verified": True, "hd": "acme.example"}


@pytest.fixture
def team(cast):
    team = team_save(actor=SHELL, name="Staff", members=[])
    global_grant_create(actor=SHELL, role=Role.VIEWER, team=team)
    return team


def members(team):
    return [user.username for user in team.members.all()]


def test_nobody_comes_in_until_an_administrator_names_the_domain(provider, cast, team):
    assert provider.sign_in(Client(), "1", **ANA).status_code == 403
    form = {"domain": " @ACME.example ", "team": team.pk}
    assert as_user(cast.admin).post(reverse("admin-sign-on"), form).status_code == 302
    assert provider.sign_in(Client(), "1", **ANA).status_code == 302
    assert members(team) == ["ana@acme.example"]
    page = read(cast.admin, reverse("admin-sign-on"))
    assert ("Everyone at acme.example" in page, "without a groups claim" in page) == (True, False)

    api = calling_as(cast.admin)
    (mapping,) = api.ok("GET", "/group-mappings?domain=acme.example")
    api.ok("DELETE", f"/group-mappings/{mapping['id']}")
    assert members(team) == []


@pytest.mark.parametrize(
    "changed",
    [
        {"hd": ""},
        {"hd": "eu.acme.example"},
        {"hd": ["acme.example"]},
        {"email_verified": False},
        {"hd": "", "groups": ["acme.example", ""]},
    ],
)
def test_only_the_hd_claim_with_a_verified_address_counts(provider, team, changed):
    mapping_create(actor=SHELL, domain="acme.example", team=team)
    assert provider.sign_in(Client(), "2", **ANA | changed).status_code == 403
    provider.sign_in(Client(), "2", **ANA)
    assert members(team)
    provider.sign_in(Client(), "2", **ANA | changed)
    assert members(team) == []


@pytest.mark.parametrize(
    "given",
    [{}, {"domain": "acme.example", "group": "ops"}]
    + [{"domain": each} for each in ("*", "*.acme.example", "gmail.com", "com", "a@acme.example")],
)
def test_a_mapping_names_one_group_or_one_domain_of_your_own(cast, team, given):
    body = {"team": "Staff", **given}
    assert calling_as(cast.admin).call("POST", "/group-mappings", body).status_code == 422


def test_an_administrators_own_domain_gives_them_no_second_approver(provider, cast, stack, team):
    mapping_create(actor=cast.admin.actor, domain="acme.example", team=team)
    applying(cast, stack)
    mapping_create(actor=cast.admin.actor, domain="mine.example", team=team)
    provider.sign_in(Client(), "1", **ANA)
    provider.sign_in(Client(), "3", **ANA | {"email": "me@mine.example", "hd": "mine.example"})
    opened = User.objects.filter(openings__by=cast.admin, openings__how="domain")
    assert [user.username for user in opened] == ["me@mine.example"]
