import pytest
from django.conf import settings
from django.urls import reverse

from apps.accounts.models import Role
from apps.core.actor import SERVER_SHELL
from apps.stacks.models import ScopedGrant, Stack
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_set

SECRET = "made-up-5f1c9e"
READABLE = [
    *("stack-settings", "stack-variables", "stack-credentials"),
    *("stack-dependencies", "stack-roles"),
]
ADMINS_ONLY = ["stack-variable-new", "stack-variables-paste"]


def url(name, *args):
    return reverse(name, args=["web", *args])


@pytest.fixture
def admin(client, cast, stack):
    """Someone whose only role is admin on the one stack."""
    ScopedGrant.objects.create(role=Role.ADMIN, user=cast.outsider, stack=stack)
    client.force_login(cast.outsider)
    return client


def as_offered(page):
    return {field.name: field.value() or "" for field in page.context["form"]}


def variable(name, value, **extra):
    return {"kind": "env", "phase": "both", "name": name, "value": value, **extra}


def test_a_stacks_admin_opens_every_page(admin):
    assert {admin.get(url(name)).status_code for name in READABLE + ADMINS_ONLY} == {200}


def test_a_viewer_reads_settings_but_no_secret_and_changes_nothing(client, cast, stack):
    variable_set(actor=SERVER_SHELL, stack=stack, name="region", value="<north>")
    variable_set(actor=SERVER_SHELL, stack=stack, name="key", value=SECRET, secret=True)
    stack.module_credentials.create(host="git.example.com", token=SECRET)
    client.force_login(cast.viewer)
    pages = "".join(client.get(url(name)).text for name in READABLE)
    assert "region" in pages
    assert "north" not in pages
    assert "git.example.com" in pages
    assert SECRET not in pages
    assert "Archive" not in pages
    assert {client.get(url(name)).status_code for name in ADMINS_ONLY} == {403}
    for name in {*READABLE, *ADMINS_ONLY, "stack-archive"} - {"stack-variables"}:
        assert client.post(url(name)).status_code == 403, name


def test_an_outsider_finds_no_such_stack(client, cast, stack):
    client.force_login(cast.outsider)
    assert {client.get(url(name)).status_code for name in READABLE + ADMINS_ONLY} == {404}
    assert client.get(reverse("stack-new")).status_code == 403


def test_an_environments_admin_adds_stacks_there_alone(client, cast, repository):
    ScopedGrant.objects.create(role=Role.ADMIN, user=cast.outsider, environment=cast.dev)
    client.force_login(cast.outsider)
    new = reverse("stack-new")
    values = as_offered(client.get(new)) | {"slug": "api", "repository": repository.pk}
    assert client.post(new, values | {"environment": cast.prod.pk}).status_code == 422
    assert client.post(new, values | {"environment": cast.dev.pk}).url == "/stacks/api/"
    assert Stack.objects.values_list("branch", "path", "engine").get() == ("main", ".", "tofu")


def test_settings_are_saved_without_carriage_returns(admin, stack):
    values = as_offered(admin.get(url("stack-settings")))
    typed = {"var_files": "a.tfvars\r\n\r\nb.tfvars\r\n", "tags": "Edge, pci,"}
    page = admin.post(url("stack-settings"), values | typed, follow=True)
    stack.refresh_from_db()
    assert stack.var_files == ["a.tfvars", "b.tfvars"]
    assert as_offered(page)["tags"] == "edge, pci"


def test_a_refused_setting_is_marked_in_sight_and_the_rest_is_kept(admin):
    values = as_offered(admin.get(url("stack-settings")))
    page = admin.post(url("stack-settings"), values | {"watch_paths": "../x", "branch": "next"})
    assert "leaves the checkout" in page.context["form"].errors["watch_paths"][0]
    assert page.context["form"].advanced_has_errors
    assert 'value="next"' in page.text
    assert Stack.objects.get().branch == "main"


def test_a_stack_is_archived_and_restored(admin):
    assert "Restore" in admin.post(url("stack-archive"), follow=True).text
    assert Stack.objects.get().archived_at
    admin.post(url("stack-restore"))
    assert not Stack.objects.get().archived_at


@pytest.mark.parametrize(
    ("kind", "typed", "stored"),
    [
        ("file", "one\r\ntwo\r\n", "one\ntwo\n"),
        ("file", "one\r\n", "one\n"),
        ("env", " one\r\n", " one"),
        ("terraform", "\ufeffone\r\ntwo\r\n", "one\ntwo\n"),
    ],
)
def test_a_value_is_stored_as_it_was_meant(admin, stack, kind, typed, stored):
    admin.post(url("stack-variable-new"), variable("THING", typed, kind=kind))
    assert stack.variables.get().value == stored


def test_a_secret_is_edited_unseen_and_deleted(admin, stack):
    pages = [admin.post(url("stack-variable-new"), variable("1KEY", SECRET, secret="on"))]
    assert "Enter it again" in pages[0].text
    admin.post(url("stack-variable-new"), variable("KEY", SECRET, secret="on"))
    edit = url("stack-variable", stack.variables.get().pk)
    pages += [admin.get(edit), admin.post(edit, variable("KEY", ""))]
    pages += [admin.post(edit, variable("KEY", "", secret="on", phase="apply"), follow=True)]
    assert [page.status_code for page in pages] == [422, 200, 422, 200]
    assert not any(SECRET in page.text for page in pages)
    assert stack.variables.values_list("value", "phase").get() == (SECRET, "apply")
    admin.post(url("stack-variable-delete", stack.variables.get().pk))
    assert not stack.variables.exists()


def test_another_stacks_variable_is_out_of_reach(admin, cast, repository):
    other = stack_create(actor=SERVER_SHELL, slug="db", environment=cast.dev, repository=repository)
    theirs = variable_set(actor=SERVER_SHELL, stack=other, name="size", value="3")
    assert admin.get(url("stack-variable", theirs.pk)).status_code == 404
    assert admin.post(url("stack-variable-delete", theirs.pk)).status_code == 404


def test_a_module_credential_is_write_only(admin, stack):
    refused = admin.post(url("stack-credentials"), {"host": "https://a/b", "token": SECRET})
    assert "host" in refused.context["form"].errors
    values = {"host": "git.example.com", "token": SECRET}
    assert (
        SECRET not in refused.text + admin.post(url("stack-credentials"), values, follow=True).text
    )
    admin.post(url("stack-credential-delete", stack.module_credentials.get().pk))
    assert not stack.module_credentials.exists()


def test_an_upstream_must_be_visible_and_comes_with_a_block_to_paste(admin, cast, stack):
    network = stack_create(
        actor=SERVER_SHELL, slug="network", environment=cast.prod, repository=stack.repository
    )
    assert admin.post(url("stack-dependencies"), {"upstream": "network"}).status_code == 422
    ScopedGrant.objects.create(role=Role.ADMIN, user=cast.outsider, stack=network)
    page = admin.post(url("stack-dependencies"), {"upstream": "network"}, follow=True)
    assert f"{settings.STATE_URL}/state/network" in page.text
    backwards = admin.post(reverse("stack-dependencies", args=["network"]), {"upstream": "web"})
    assert "would make a cycle" in backwards.text
    admin.post(url("stack-dependency-remove", "network"))
    assert not stack.upstreams.exists()


def test_a_stacks_admin_manages_its_roles_and_no_wider_ones(admin, cast, stack):
    admin.post(url("stack-roles"), {"holder": f"user:{cast.viewer.pk}", "role": "approver"})
    assert stack.grants.get(user=cast.viewer).role == Role.APPROVER
    wider = ScopedGrant.objects.create(role=Role.VIEWER, user=cast.viewer, environment=cast.prod)
    assert admin.post(url("stack-role-revoke", wider.pk)).status_code == 404
    own = stack.grants.get(user=cast.outsider)
    assert admin.post(url("stack-role-revoke", own.pk)).url == reverse("stacks")
