"""Pasting a file of variables on the page."""

import re
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from apps.core import keys
from apps.core.actor import SERVER_SHELL as SHELL
from apps.doctor.models import Health
from apps.stacks.services.variable_pastes import sensitive_inputs_record, sensitive_names
from apps.stacks.services.variable_sets import variable_set_create
from apps.stacks.services.variables import variable_put
from iacportal.tf.language import config, hcl, varfiles
from tests.support.runs import MARKUP, as_user, waiting, words

SECRET = "made-up-5f1c9e"
PASTE = "/stacks/web/settings/variables/paste/"


@pytest.fixture
def admin(cast, stack):
    return as_user(cast.admin)


def preview(client, text, syntax="tfvars", path=PASTE):
    return client.post(path, {"syntax": syntax, "text": text})


def switched_on(page):
    return re.findall(r'name="secret-([^"]+)"[^>]* checked', page.text)


def save(client, page, secrets=None, **more):
    switches = {f"secret-{n}": "on" for n in (switched_on(page) if secrets is None else secrets)}
    sent = {"pasted": page.context["pasted"], **switches, **more}
    return client.post(page.request["PATH_INFO"], sent, follow=True)


def stored(owner):
    return list(owner.variables.values_list("name", "value", "secret"))


def declare_sensitive(stack, name, is_tracked_branch=True):
    declared = [config.Variable(name, sensitive=True), config.Variable("region")]
    sensitive_inputs_record(stack, declared, is_tracked_branch=is_tracked_branch)


def test_rows_are_shown_first_and_saved_as_they_are_switched(admin, stack):
    text = f'\ufeffregion = "north"\r\n\r\nword = "rosebud"\r\napi_token = "{SECRET}"\r\n'
    page = preview(admin, text)
    assert (stored(stack), switched_on(page)) == ([], ["api_token"])
    assert "north" in words(page)
    assert SECRET not in page.text + str(dict(admin.session))
    assert "no-store" in page["Cache-Control"]
    assert "Saved 3 variables, 1 of them secret." in save(admin, page, ["word"]).text
    assert stored(stack) == [
        ("api_token", SECRET, False),
        ("region", "north", False),
        ("word", "rosebud", True),
    ]


def test_a_value_stays_text(admin):
    assert "<img" not in preview(admin, f"NOTE={MARKUP}", "env").text.partition("<main")[2]


def test_the_guess_uses_what_the_code_declares(admin, cast, stack):
    text = 'region = "north"\nlicence = "plain words"\nseats = 4'
    assert "No run has read the code yet" in words(preview(admin, text))
    declare_sensitive(stack, "licence")
    shared = variable_set_create(actor=SHELL, environment=cast.prod, name="common")
    for path in (PASTE, f"/admin/variable-sets/{shared.pk}/variables/paste/"):
        page = preview(admin, text, path=path)
        assert switched_on(page) == ["licence"]
        assert "The code declares it sensitive" in words(page)
    assert switched_on(preview(admin, "TF_VAR_licence=a\nlicence=b", "env")) == ["TF_VAR_licence"]
    declare_sensitive(stack, "seats", is_tracked_branch=False)
    assert switched_on(preview(admin, text)) == ["licence", "seats"]
    declare_sensitive(stack, "seats")
    assert switched_on(preview(admin, text)) == ["seats"]


def test_the_upgrade_takes_what_the_code_declares_from_the_doctors_report(cast, stack):
    variables = [{"name": "licence", "sensitive": True}, {"name": "region", "sensitive": False}]
    run = waiting(cast, stack)
    Health.objects.create(
        stack=stack, run=run, format=1, checks={}, inventory={"variables": variables}
    )
    migration = import_module("apps.stacks.migrations.0005_sensitive_inputs_from_reports")
    migration.copy_from_reports(apps, None)
    assert sensitive_names(stack) == {"licence"}


@pytest.mark.parametrize(
    ("typo", "cause"), [("no assignment", "Line 2 is not valid"), ("PATH=/bin", "controls PATH")]
)
def test_a_typo_keeps_the_text(admin, typo, cause):
    page = preview(admin, f"API_TOKEN={SECRET}\r\n{typo}\r\n", "env")
    assert cause in words(page, 422)
    assert f"API_TOKEN={SECRET}\r\n{typo}" in page.text


def test_going_back_keeps_the_text_and_saves_nothing(admin, stack):
    page = save(admin, preview(admin, f"API_TOKEN={SECRET}", "env"), back="1")
    assert f"API_TOKEN={SECRET}</textarea>" in page.text
    assert '"env" selected' in page.text
    assert stored(stack) == []


def test_a_typo_beside_one_secret_keeps_it_unseen(admin, stack):
    new = "/stacks/web/settings/variables/new/"
    fields = {"kind": "env", "phase": "both", "secret": "on", "rotates": "on"}
    page = admin.post(new, fields | {"name": "1KEY", "value": SECRET})
    assert SECRET not in page.text
    admin.post(new, fields | {"name": "KEY", "value": "", "typed": page.context["typed"]})
    assert stored(stack) == [("KEY", SECRET, True)]
    assert stack.variables.get().rotates


def test_only_ones_own_preview_opens(admin, cast, stack):
    stack.grants.create(role="admin", user=cast.outsider)
    theirs = preview(as_user(cast.outsider), f"A={SECRET}", "env").context["pasted"]
    for sealed in (theirs, keys.wrap(SECRET.encode()), "é", ""):
        page = admin.post(PASTE, {"pasted": sealed, "back": "1"}, follow=True)
        assert "no longer opens" in page.text
        assert SECRET not in page.text


def test_an_empty_row_says_that_the_secret_is_kept(admin, stack):
    variable_put(actor=SHELL, owner=stack, name="PIN", value=SECRET, kind="env", secret=True)
    page = preview(admin, "PIN=\nZONE=a", "env")
    assert "the stored secret is kept" in words(page)
    save(admin, page)
    assert stored(stack) == [("PIN", SECRET, True), ("ZONE", "a", False)]


def test_an_older_preview_does_not_unmark_a_newer_secret(admin, stack):
    page = preview(admin, "WORD=rosebud", "env")
    variable_put(actor=SHELL, owner=stack, name="WORD", value=SECRET, kind="env", secret=True)
    again = save(admin, page)
    assert "made WORD secret meanwhile" in words(again, 422)
    assert (stored(stack), switched_on(again)) == ([("WORD", SECRET, True)], ["WORD"])
    save(admin, again, [])
    assert stored(stack) == [("WORD", "rosebud", False)]


def test_a_megabyte_goes_through_both_steps(admin, stack):
    value = "é" * 2000
    save(admin, preview(admin, "".join(f'v{n} = "{value}"\n' for n in range(500))))
    assert [each.value for each in stack.variables.all()] == [value] * 500


def test_nothing_is_parsed_inside_a_transaction(admin, stack, monkeypatch):
    depths = []

    def parse(text):
        depths.append(len(connection.atomic_blocks))
        return hcl.Source(text)

    monkeypatch.setattr(varfiles, "Source", parse)
    save(admin, preview(admin, 'zones = ["a"]'))
    assert stack.variables.get().hcl
    assert set(depths) == {len(connection.atomic_blocks)}
