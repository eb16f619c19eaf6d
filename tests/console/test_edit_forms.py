"""A form that was opened earlier never undoes a newer change."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core import signing
from django.db import connection, transaction
from django.test import Client
from django.urls import reverse
from django.utils.html import strip_tags

from apps.accounts.services import team_save
from apps.core.actor import SERVER_SHELL as SHELL
from apps.policies.services import rego_set_delete, rego_set_save, rule_set, rule_settings_of
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_update
from apps.stacks.services.variables import variable_set
from tests.support.html_forms import form_in

SETTINGS = "/stacks/web/settings/"
RULE = "tflint"


@pytest.fixture
def admin(client, cast):
    client.force_login(cast.admin)
    return client


def opened(client, path):
    return form_in(client.get(path), having="opened_with")


def refused(client, path, values):
    """The notice's words, and the form that comes with it."""
    page = client.post(path, values)
    assert page.status_code == 422
    notice = re.search(r'<div class="notice [^>]*role="alert".*?</div></div>', page.text, re.S)[0]
    return " ".join(strip_tags(notice).split()), form_in(page, having="opened_with")


def save(client, path, values):
    assert client.post(path, values).status_code == 302


def test_a_newer_var_file_is_named_and_survives_saving_again(admin, stack):
    form = opened(admin, SETTINGS) | {"description": "Typed <b>here</b>"}
    stack_update(actor=SHELL, stack=stack, var_files=["prod.tfvars"], tags=["a", "b"])
    notice, form = refused(admin, SETTINGS, form)
    assert "Var files is now “prod.tfvars”." in notice
    assert "Tags is now “a, b”." in notice
    assert "Description" not in notice
    stack.refresh_from_db()
    assert stack.description == ""
    save(admin, SETTINGS, form)
    stack.refresh_from_db()
    assert (stack.description, stack.var_files) == ("Typed <b>here</b>", ["prod.tfvars"])
    assert stack.tags.count() == 2


def test_where_both_changed_a_field_the_notice_has_theirs_and_the_form_yours(admin, stack):
    form = opened(admin, SETTINGS) | {"description": "Mine"}
    stack_update(actor=SHELL, stack=stack, description="<i>Theirs</i>")
    notice, form = refused(admin, SETTINGS, form)
    assert "is now “&lt;i&gt;Theirs&lt;/i&gt;”. You changed it too." in notice
    assert form["description"] == "Mine"


def test_a_change_after_the_notice_gets_another(admin, stack):
    form = opened(admin, SETTINGS)
    stack_update(actor=SHELL, stack=stack, branch="one")
    _, form = refused(admin, SETTINGS, form)
    stack_update(actor=SHELL, stack=stack, branch="two")
    notice, form = refused(admin, SETTINGS, form)
    assert (form["branch"], "You changed it too" in notice) == ("two", False)


def test_a_typo_does_not_make_a_form_forget_its_age(admin, stack):
    form = opened(admin, SETTINGS) | {"plan_timeout_seconds": "soon"}
    stack_update(actor=SHELL, stack=stack, var_files=["a.tfvars", "b.tfvars"])
    notice, form = refused(admin, SETTINGS, form)
    assert ("b.tfvars" in notice, form["plan_timeout_seconds"]) == (True, "soon")
    save(admin, SETTINGS, form | {"plan_timeout_seconds": "60"})
    stack.refresh_from_db()
    assert stack.var_files == ["a.tfvars", "b.tfvars"]


def test_sending_a_form_twice_is_no_conflict(admin, stack):
    form = opened(admin, SETTINGS) | {"description": " Once ", "var_files": "a.tfvars\r\n\r\n"}
    save(admin, SETTINGS, form)
    save(admin, SETTINGS, form)


def test_a_damaged_record_of_the_opening_saves_nothing(admin, stack):
    form = opened(admin, SETTINGS) | {"description": "Mine", "opened_with": "damaged"}
    notice, form = refused(admin, SETTINGS, form)
    assert "cannot tell" in notice
    assert form["description"] == "Mine"


def test_a_removed_member_stays_out_while_another_is_added(admin, cast):
    team = team_save(actor=SHELL, name="Platform", members=[cast.viewer, cast.approver1])
    path = reverse("admin-team", args=[team.pk])
    form = opened(admin, path)
    form["members"].append(cast.requester.pk)
    team_save(actor=SHELL, team=team, name="Platform", members=[cast.viewer, cast.approver2])
    notice, form = refused(admin, path, form)
    assert "Members gained “approver2” and lost “approver1”." in notice
    save(admin, path, form)
    assert set(team.members.all()) == {cast.viewer, cast.approver2, cast.requester}


def test_a_rule_that_now_blocks_goes_on_blocking(admin, cast):
    path = reverse("admin-policy", args=[cast.prod.pk])
    form = opened(admin, path) | {"deletion_threshold": "3"}
    rule_set(actor=SHELL, environment=cast.prod, rule=RULE, level="block")
    notice, form = refused(admin, path, form)
    assert re.search("Level for: .* is now “Block”", notice)
    save(admin, path, form)
    assert rule_settings_of(cast.prod)[RULE].level == "block"


def test_rego_files_that_came_and_went(admin):
    def store(files, row=None):
        return rego_set_save(actor=SHELL, name="own", files=files, environments=[], rego_set=row)

    row = store({"edited.rego": "a\nb\n", "left.rego": "c\n", "same.rego": "\nd\r\n"})
    path = reverse("admin-rego-set", args=[row.pk])
    form = opened(admin, path) | {"file:edited.rego": "my work"}
    store({"new.rego": "e\nf\n", "same.rego": "\nd\r\n"}, row)
    notice, form = refused(admin, path, form)
    assert "same.rego" not in notice
    save(admin, path, form)
    row.refresh_from_db()
    assert row.files == {"edited.rego": "my work", "new.rego": "e\nf\n", "same.rego": "\nd\n"}


def test_a_replaced_secret_is_named_and_neither_shown_nor_comparable(admin, repository):
    def store(token):
        repository_save(
            actor=SHELL, repository=repository, name="infra", url=repository.url, token=token
        )

    def digest(form):
        snapshot = signing.Signer(salt="edit-form.1").unsign_object(form["opened_with"])
        assert "made-up" not in str(snapshot)
        return snapshot["secrets"]["token"]

    store("made-up-first")
    path = reverse("admin-repository", args=[repository.pk])
    form = opened(admin, path) | {"token": "made-up-typed"}
    assert digest(form) != digest(opened(admin, path))
    store("made-up-second")
    assert "made-up" not in admin.post(path, form).text
    notice, form = refused(admin, path, form)
    assert "Token has a new secret" in notice
    assert "enter again: Token." in notice
    save(admin, path, form)
    repository.refresh_from_db()
    assert repository.token == "made-up-second"


def test_what_was_typed_as_a_secret_is_not_shown_once_the_variable_is_plain(admin, stack):
    row = variable_set(actor=SHELL, stack=stack, name="key", value="made-up-old", secret=True)
    path = reverse("stack-variable", args=["web", row.pk])
    form = opened(admin, path) | {"value": "made-up-typed"}
    variable_set(actor=SHELL, stack=stack, name="key", value="plain", secret=False)
    notice, form = refused(admin, path, form)
    assert "enter again: Value." in notice
    assert (form["value"], form["secret"]) == ("plain", [])


def test_typing_outlives_what_was_deleted(admin):
    row = rego_set_save(actor=SHELL, name="own", files={"a.rego": "a"}, environments=[])
    path = reverse("admin-rego-set", args=[row.pk])
    form = opened(admin, path) | {"file:a.rego": "an hour of work"}
    rego_set_delete(actor=SHELL, rego_set=row)
    page = admin.post(path, form)
    assert page.status_code == 404
    assert "an hour of work" in page.text


def _change_stack(cast, stack):
    stack_update(actor=SHELL, stack=stack, var_files=["prod.tfvars"])


def _change_rule(cast, stack):
    rule_set(actor=SHELL, environment=cast.prod, rule=RULE, level="block")


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("change", [_change_stack, _change_rule])
def test_a_change_that_commits_during_the_save_is_seen(cast, stack, change):
    client = Client()
    client.force_login(cast.admin)
    path = SETTINGS if change is _change_stack else reverse("admin-policy", args=[cast.prod.pk])
    form = opened(client, path) | {"description": "Mine", "deletion_threshold": "3"}

    def send():
        try:
            return client.post(path, form)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        with transaction.atomic(), connection.cursor() as cursor:
            change(cast, stack)
            sent = thread.submit(send)
            while not sent.done():
                cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
                if cursor.fetchone():
                    break
                time.sleep(0.01)
        assert "this changed after you opened the form" in sent.result().text
