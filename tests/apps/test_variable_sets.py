import json

import pytest

from apps.accounts.tokens import token_create
from apps.approvals import gate
from apps.audit.models import Event
from apps.console.runs.panel import RunPanel
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Invalid
from apps.runs.models import Run
from apps.stacks.effective import effective_variables
from apps.stacks.models import Variable
from apps.stacks.permissions import Access
from apps.stacks.services.variable_sets import variable_set_create, variable_set_delete
from apps.stacks.services.variables import variable_put
from tests.support.runs import as_user, read, waiting, words
from tests.support.states import output, state_file, store_state

SECRET = "made-up-shared-secret-83f1"


@pytest.fixture
def shared(cast):
    return variable_set_create(actor=SHELL, environment=cast.prod, name="common")


def put(owner, value, name="REGION", kind="env", **fields):
    return variable_put(actor=SHELL, owner=owner, name=name, value=value, kind=kind, **fields)


def given(stack):
    effective = effective_variables(stack)
    return [each.value for phase in ("plan", "apply") for each in effective.given_to(phase)]


def is_stale(run):
    checks = gate.database_checks(Run.objects.get(pk=run.pk))
    return any(check.problem for check in checks if check.rule is gate.INPUTS)


def test_the_stack_beats_a_set_and_sets_go_by_priority_then_name(cast, stack, shared):
    def another(name, priority=0, environment=cast.prod):
        return variable_set_create(
            actor=SHELL, environment=environment, name=name, priority=priority
        )

    put(another("elsewhere", 9, cast.dev), "dev")
    assert given(stack) == []
    put(shared, "common")
    put(shared, "common, to apply", phase="apply")
    put(another("later"), "later")
    assert given(stack) == ["common", "common, to apply"]
    put(another("urgent", 1), "urgent", kind="file")
    assert given(stack) == ["urgent", "urgent"]
    put(stack, "own, to plan", phase="plan")
    assert given(stack) == ["own, to plan", "urgent"]
    page = read(cast.viewer, "/stacks/web/settings/variables/")
    assert "Overridden at plan by the stack's own" in page
    assert "Overridden by the set urgent" in page
    put(stack, "own")
    assert given(stack) == ["own, to plan", "own"]


def test_only_a_shared_variable_that_reaches_the_stack_makes_its_plan_stale(cast, stack, shared):
    put(stack, "own")
    run = waiting(cast, stack)
    put(shared, "overridden")
    assert not is_stale(run)
    put(shared, "new", name="ZONE")
    assert is_stale(run)
    variable_set_delete(actor=SHELL, variable_set=shared)
    assert not is_stale(run)


def test_a_shared_secret_is_named_but_never_shown(cast, stack, shared):
    put(shared, SECRET, name="API_TOKEN", secret=True)
    pages = [
        read(cast.admin, path)
        for path in (
            "/stacks/web/settings/variables/",
            f"/admin/variable-sets/{shared.pk}/",
            f"/admin/variable-sets/{shared.pk}/variables/{shared.variables.get().pk}/",
            "/audit/",
        )
    ]
    assert all("API_TOKEN" in page for page in pages[:2])
    assert RunPanel(waiting(cast, stack), Access(SHELL)).credentials == ["API_TOKEN"]
    assert SECRET not in str([pages, list(Event.objects.values())])


def test_an_overridden_secret_is_hidden_in_a_state_comparison(cast, stack, shared):
    put(shared, SECRET, secret=True)
    put(stack, "own")
    run = waiting(cast, stack)
    for serial, value in enumerate((SECRET, "plain-value"), 1):
        store_state(run, state_file(serial=serial, outputs={"found": output(value)}))
    page = read(cast.viewer, "/stacks/web/state/compare/")
    assert "plain-value" in page
    assert SECRET not in page


@pytest.mark.parametrize(
    "fields", [{"name": "TF_CLI_ARGS"}, {"name": "1st"}, {"kind": "terraform", "phase": "plan"}]
)
def test_a_set_refuses_what_a_stack_refuses(shared, fields):
    with pytest.raises(Invalid):
        put(shared, "value", **fields)


def test_a_set_is_made_filled_and_deleted_through_its_pages(cast, stack):
    admin = as_user(cast.admin)
    form = {"environment": cast.prod.pk, "name": "aws", "priority": 0}
    home = admin.post("/admin/variable-sets/new/", form).url
    assert "has a set of that name" in words(admin.post("/admin/variable-sets/new/", form), 422)
    paste = f"{home}variables/paste/"
    preview = admin.post(paste, {"syntax": "env", "text": "\ufeffREGION=north\r\n"})
    admin.post(paste, {"pasted": preview.context["pasted"]})
    assert given(stack) == ["north", "north"]
    edited = {"kind": "env", "name": "REGION", "value": "south", "phase": "plan"}
    admin.post(f"{home}variables/{Variable.objects.get().pk}/", edited)
    assert given(stack) == ["south"]
    stacks_own = f"/stacks/web/settings/variables/{Variable.objects.get().pk}/delete/"
    assert admin.post(stacks_own).status_code == 404
    admin.post(f"{home}delete/")
    assert given(stack) == []
    assert Event.objects.last().subject == "prod/aws"


def test_a_set_is_managed_through_the_api(cast, stack, client):
    headers = {"Authorization": f"Bearer {token_create(actor=SHELL, user=cast.admin, name='ci')}"}

    def call(method, path, **body):
        content = json.dumps(body)
        return client.generic(
            method, f"/api/v1{path}", content, "application/json", headers=headers
        )

    made = call("POST", "/variable-sets", environment="prod", name="aws").json()
    home = f"/variable-sets/{made['id']}"
    assert call("PUT", home, name="aws", priority=1001).status_code == 422
    assert call("GET", "/variable-sets?environment=prod").json() == [made]
    call("PUT", f"{home}/variables/KEY", value=SECRET, kind="env", secret=True)
    put(stack, "own", name="KEY", phase="plan")
    listed = call("GET", "/stacks/web/effective-variables").json()
    assert [(each["value"], each["variable_set"], each["given_to"]) for each in listed] == [
        ("own", None, ["plan"]),
        (None, "aws", ["apply"]),
    ]
    assert call("DELETE", f"{home}/variables/KEY").status_code == 204
    assert call("GET", f"{home}/variables").json() == []
