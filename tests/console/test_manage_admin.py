import re

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.test import Client
from django.urls import reverse

from apps.accounts.models import Role, Team, User
from apps.accounts.tokens import token_user
from apps.audit.models import Event
from apps.stacks.models import Environment, Repository, ScopedGrant
from apps.stacks.permissions import Access

SECRET = "made-up-secret-5f1c"
PAGES = [
    *("admin", "admin-users", "admin-user-new", "admin-teams", "admin-team-new", "admin-roles"),
    *("admin-environments", "admin-environment-new", "admin-repositories", "admin-repository-new"),
]


@pytest.fixture
def admin(client, cast):
    client.force_login(cast.admin)
    return client


def ssh_key_pair():
    key, encoding = Ed25519PrivateKey.generate(), serialization.Encoding
    private = key.private_bytes(
        encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return private.decode(), public.decode()


def test_every_page_opens_for_portal_admins_alone(admin, cast, stack):
    team = Team.objects.create(name="platform")
    urls = [
        *map(reverse, PAGES),
        reverse("admin-user", args=[cast.viewer.pk]),
        reverse("admin-team", args=[team.pk]),
        reverse("admin-environment", args=[cast.dev.pk]),
        reverse("admin-repository", args=[stack.repository_id]),
        reverse("admin-repository-scan", args=[stack.repository_id]),
    ]
    assert {admin.get(url).status_code for url in urls} == {200}
    ScopedGrant.objects.create(role=Role.ADMIN, user=cast.viewer, environment=cast.prod)
    admin.force_login(cast.viewer)
    assert {send(url).status_code for url in urls for send in (admin.get, admin.post)} == {403}


def test_a_new_person_gets_a_role_and_a_password_link(admin):
    admin.post(reverse("admin-user-new"), {"username": "newcomer", "role": "approver"})
    user = User.objects.get(username="newcomer", globalgrants__role="approver")
    page = admin.post(reverse("admin-user-password-link", args=[user.pk]))
    link = re.search(r"/accounts/password/\d+/[\w-]+/", page.text)[0]
    assert "newcomer" in Client().get(link).text
    assert link not in admin.get(reverse("admin-user", args=[user.pk])).text


def test_a_refused_user_keeps_what_was_typed_as_text(admin):
    page = admin.post(reverse("admin-user-new"), {"username": "viewer", "full_name": "<b>Name"})
    assert page.status_code == 422
    assert "username" in page.context["form"].errors
    assert 'value="&lt;b&gt;Name"' in page.text


def test_a_heading_is_the_name_as_text_or_says_what_is_added(admin):
    team = Team.objects.create(name="R&D <b>")
    assert "<h1>R&amp;D &lt;b&gt;</h1>" in admin.get(reverse("admin-team", args=[team.pk])).text
    assert "<h1>Add team</h1>" in admin.get(reverse("admin-team-new")).text


def test_a_service_account_gets_a_token_and_a_person_does_not(admin, cast):
    admin.post(reverse("admin-user-new"), {"username": "ci", "is_service": "on"})
    ci = User.objects.get(username="ci")
    page = admin.post(reverse("admin-user-token-new", args=[ci.pk]), {"name": "pipeline"})
    token = re.search(r"iacp_[\w-]+", page.text)[0]
    assert token_user(token) == ci
    admin.post(reverse("admin-user-token-revoke", args=[ci.pk, ci.tokens.get().pk]))
    assert token_user(token) is None
    for_person = reverse("admin-user-token-new", args=[cast.approver1.pk])
    assert admin.post(for_person, {"name": "borrowed"}).status_code == 403


def test_anyone_but_the_last_administrator_can_be_deactivated(admin, cast):
    admin.post(reverse("admin-user", args=[cast.viewer.pk]), {"username": "viewer"})
    page = admin.post(reverse("admin-user", args=[cast.admin.pk]), {"username": "admin"})
    assert "without an administrator" in page.text
    assert list(User.objects.filter(is_active=False)) == [cast.viewer]


def test_the_last_admin_role_cannot_be_revoked(admin, cast):
    page = admin.post(reverse("admin-global-revoke", args=[cast.admin.globalgrants.get().pk]))
    assert page.status_code == 409
    assert "without an administrator" in page.text


def test_an_admin_who_steps_down_lands_on_the_home_page(admin, cast):
    grant = {"holder": f"user:{cast.viewer.pk}", "role": "admin", "scope": "portal"}
    admin.post(reverse("admin-roles"), grant)
    page = admin.post(reverse("admin-global-revoke", args=[cast.admin.globalgrants.get().pk]))
    assert page.url == reverse("home")


@pytest.mark.parametrize("scope", ["environment:prod", "stack:web"])
def test_a_teams_role_reaches_its_members_until_revoked(admin, cast, stack, scope):
    admin.post(reverse("admin-team-new"), {"name": "platform", "members": [cast.outsider.pk]})
    grant = {"holder": f"team:{Team.objects.get().pk}", "role": "operator", "scope": scope}
    assert "platform" in admin.post(reverse("admin-roles"), grant, follow=True).text
    assert Access(cast.outsider.actor).can(Role.OPERATOR, stack)
    assert not Access(cast.outsider.actor).can(Role.VIEWER, cast.dev)
    admin.post(reverse("admin-scoped-revoke", args=[ScopedGrant.objects.get().pk]))
    assert not Access(cast.outsider.actor).can(Role.VIEWER, stack)


def test_an_environment_is_added_and_changed(admin):
    values = {"slug": "Staging", "required_approvals": 1, "plan_lifetime_hours": 24}
    assert "Use lowercase" in admin.post(reverse("admin-environment-new"), values).text
    values["slug"] = "staging"
    admin.post(reverse("admin-environment-new"), values)
    staging = Environment.objects.get(slug="staging", required_approvals=1)
    admin.post(reverse("admin-environment", args=[staging.pk]), values | {"required_approvals": 3})
    assert Event.objects.last().details == {"required_approvals": {"before": 1, "after": 3}}


def test_a_repositorys_token_is_write_only_and_kept_until_removed(admin):
    values = {"name": "private", "url": "https://git.example.com/private"}
    admin.post(reverse("admin-repository-new"), values | {"token": SECRET})
    url = reverse("admin-repository", args=[Repository.objects.get().pk])
    assert SECRET not in admin.get(url).text + admin.get(reverse("admin-repositories")).text
    admin.post(url, values)
    assert Repository.objects.get().token == SECRET
    admin.post(url, values | {"remove_token": "on"})
    assert not Repository.objects.get().token


def test_a_refused_repository_sends_no_secret_back(admin):
    values = {"name": "private", "url": f"https://me:{SECRET}@git.example.com/private"}
    page = admin.post(
        reverse("admin-repository-new"), values | {"token": SECRET, "ssh_key": SECRET}
    )
    assert "url" in page.context["form"].errors
    assert 'value="https://git.example.com/private"' in page.text
    assert SECRET not in page.text


def test_an_ssh_repository_needs_its_host_key_and_stores_no_carriage_return(admin):
    (private, _), (_, host_key) = ssh_key_pair(), ssh_key_pair()
    values = {
        "name": "private",
        "url": "git@git.example.com:team/private.git",
        "ssh_key": private.replace("\n", "\r\n"),
    }
    page = admin.post(reverse("admin-repository-new"), values)
    assert "ssh-keyscan git.example.com" in page.context["form"].errors["known_hosts"][0]
    assert private.splitlines()[1] not in page.text
    admin.post(reverse("admin-repository-new"), values | {"known_hosts": f"{host_key}\r\n"})
    saved = Repository.objects.get()
    assert (saved.ssh_key, saved.known_hosts) == (private, f"git.example.com {host_key}\n")
