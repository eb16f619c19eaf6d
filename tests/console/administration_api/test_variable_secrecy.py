"""Who is shown a value, and what keeps a secret one."""

import pytest

from apps.accounts.models import Role
from apps.core.actor import SERVER_SHELL as SHELL
from apps.stacks.effective import effective_variables
from apps.stacks.models import ScopedGrant, Variable
from apps.stacks.services.variable_sets import variable_set_create
from apps.stacks.services.variables import secrets_remember, variable_put
from tests.support.runs import read

SECRET = "made-up-secret-value"


@pytest.fixture
def shared(cast, stack):
    return variable_set_create(actor=SHELL, environment=cast.prod, name="common")


@pytest.fixture(params=["stack", "set"])
def path(request, shared):
    owner = "/stacks/web" if request.param == "stack" else f"/variable-sets/{shared.pk}"
    return f"{owner}/variables"


def stored():
    return list(Variable.objects.values_list("name", "value", "secret"))


@pytest.mark.parametrize(
    ("who", "values"),
    [
        ("viewer", [None, None]),
        ("requester", [None, None]),
        ("approver1", [None, None]),
        ("outsider", ["own-value", None]),
        ("admin", ["own-value", "shared-value"]),
    ],
)
def test_a_value_is_shown_only_to_those_who_may_edit_it(api_as, cast, stack, shared, who, values):
    ScopedGrant.objects.create(role=Role.ADMIN, user=cast.outsider, environment=cast.prod)
    variable_put(actor=SHELL, owner=stack, name="mine", value="own-value")
    variable_put(actor=SHELL, owner=shared, name="ours", value="shared-value")
    user = getattr(cast, who)
    api, page = api_as(user), read(user, "/stacks/web/settings/variables/")
    assert api.column("value", "/stacks/web/variables") == values[:1]
    assert api.column("value", "/stacks/web/effective-variables") == values
    assert [each if each in page else None for each in ("own-value", "shared-value")] == values
    assert "-value" not in str(api("GET /audit"))


def test_a_put_without_secret_leaves_a_secret_secret(api, path):
    api(f"PUT {path}/PIN", value="first", kind="env", secret=True, rotates=True)
    reply = api(f"PUT {path}/PIN", value=SECRET, kind="env")
    assert (reply["secret"], reply["rotates"], reply["value"]) == (True, True, None)
    assert api(f"PUT {path}/PIN", value=SECRET, kind="env", phase="plan")["secret"]
    assert api(f"PUT {path}/PIN", value=SECRET)["secret"]
    assert api.never_saw(SECRET)
    reply = api(f"PUT {path}/PIN", value="open", kind="env", secret=False)
    assert (reply["secret"], reply["rotates"], reply["value"]) == (False, False, "open")


@pytest.mark.parametrize("empty", ["", " \n"])
def test_an_empty_value_never_wipes_a_secret(api, path, empty):
    value = f'["{SECRET}"]'
    api(f"PUT {path}/pins", value=value, hcl=True, secret=True)
    api(f"PUT {path}/pins", value=empty)
    api(f"PUT {path}/pins", value=empty, secret=True, hcl=True)
    assert "new value" in api.refused(422, f"PUT {path}/pins", value=empty, secret=False)
    for syntax, text in (("tfvars", 'pins = ""'), ("tfvars", "pins=null"), ("env", "TF_VAR_pins=")):
        assert api(f"POST {path}", syntax=syntax, text=text, secret_by_name={}) == []
    assert stored() == [("pins", value, True)]
    assert Variable.objects.get().hcl


def test_an_empty_pasted_value_does_not_override_a_sets_secret(api, stack, shared):
    variable_put(actor=SHELL, owner=shared, name="PIN", value=SECRET, kind="env", secret=True)
    api("POST /stacks/web/variables", syntax="env", text="PIN=\nZONE=\n")
    assert list(stack.variables.values_list("name", flat=True)) == ["ZONE"]


def test_a_patch_marks_a_secret_as_rotating_without_its_value(api, stack):
    call = "PATCH /stacks/web/variables/PIN"
    api("PUT /stacks/web/variables/PIN", value=SECRET, kind="env", secret=True)
    assert api(call, rotates=True)["rotates"]
    assert api(call, name="PIN", value="")["rotates"]
    assert stored() == [("PIN", SECRET, True)]
    assert not api(call, secret=False, value="open")["rotates"]


def test_a_paste_is_previewed_and_each_guess_can_be_overruled(api, path):
    file = {"syntax": "env", "text": f"API_TOKEN=open\nWORD={SECRET}\n"}
    rows = api(f"POST {path}-preview", **file)
    assert [(row["name"], row["effect"], row["secret"]) for row in rows] == [
        ("API_TOKEN", "add", True),
        ("WORD", "add", False),
    ]
    assert "not set 'WROD'" in api.refused(
        422, f"POST {path}", secret_by_name={"WROD": True}, **file
    )
    assert stored() == []
    api(f"POST {path}", secret_by_name={"API_TOKEN": False, "WORD": True}, **file)
    assert stored() == [("API_TOKEN", "open", False), ("WORD", SECRET, True)]
    assert api.never_saw(SECRET)


def remembered_after_an_apply(stack):
    secrets_remember(stack, effective_variables(stack).in_force)
    return {each.value for each in stack.applied_secrets.all()}


def test_unmarking_forgets_the_value_but_no_earlier_one(api, stack, path):
    for value in (SECRET, "invoices"):
        api(f"PUT {path}/queue", value=value, secret=True)
        remembered_after_an_apply(stack)
    api(f"PUT {path}/queue", value="invoices", secret=False)
    assert remembered_after_an_apply(stack) == {SECRET}


def test_a_value_that_another_secret_holds_is_not_forgotten(api, stack, path):
    for name in ("one", "other"):
        api(f"PUT {path}/{name}", value=SECRET, secret=True)
    remembered_after_an_apply(stack)
    api(f"PUT {path}/one", value=SECRET, secret=False)
    assert stack.applied_secrets.get().value == SECRET
