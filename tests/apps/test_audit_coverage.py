import pytest
from django.urls import reverse

from apps.accounts.models import Role
from apps.accounts.services import global_grant_create
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.credentials.services import module_credential_set
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.grants import scoped_grant_create, scoped_grant_revoke
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_delete, variable_edit, variable_set
from tests.support.runs import as_user, planning, waiting
from tests.support.states import BackendClient, output, state_file, store_state

CANARY = "made-up-canary-71c2"


def last_values():
    details = Event.objects.last().details
    return tuple((details.get(side) or {}).get("value") for side in ("before", "after"))


def whole_log():
    return str(list(Event.objects.values()))


def test_signing_out_and_a_wrong_current_password_are_recorded(cast):
    client = as_user(cast.viewer)
    twice = {"password": f"new {CANARY}", "password_again": f"new {CANARY}"}
    client.post(reverse("account-password"), {"old_password": CANARY, **twice})
    client.post(reverse("sign-out"))
    client.post(reverse("sign-out"))
    own = Event.objects.filter(actor_name="viewer").values_list("action", flat=True)
    assert list(own) == ["user.password_refused", "user.signed_out"]
    assert CANARY not in whole_log()


def test_a_role_is_recorded_before_and_after(cast, stack):
    global_grant_create(actor=SHELL, role=Role.VIEWER, user=cast.outsider)
    assert Event.objects.last().details["role"] == {"before": None, "after": "viewer"}
    grant = scoped_grant_create(actor=SHELL, role=Role.ADMIN, scope=stack, user=cast.outsider)
    scoped_grant_revoke(actor=SHELL, grant=grant)
    assert Event.objects.last().details["role"] == {"before": "admin", "after": None}


@pytest.mark.parametrize("secret", [False, True])
@pytest.mark.parametrize("kind", ["terraform", "env", "file", "backend"])
def test_a_change_of_value_is_recorded_without_the_value(stack, kind, secret):
    fields = {"name": "region", "value": CANARY, "kind": kind, "secret": secret}
    for _ in range(2):
        variable = variable_set(actor=SHELL, stack=stack, **fields)
    before, after = last_values()
    assert before != after
    variable_delete(actor=SHELL, variable=variable)
    assert last_values() == (before, None)
    assert CANARY not in whole_log()


def test_an_event_tells_nothing_of_a_secret_but_that_one_was_given(stack):
    same = {"actor": SHELL, "stack": stack, "name": "a", "kind": "env", "secret": True}
    for value in (CANARY, CANARY, "x"):
        variable = variable_set(value=value, **same)
    repeated, changed = list(Event.objects.filter(action="variable.set"))[1:]
    assert repeated.details == changed.details
    assert last_values() == ("(secret)", "(a new secret)")
    same["owner"] = same.pop("stack")
    variable_edit(variable=variable, value="", hcl=False, phase="both", **same)
    assert last_values() == ("(secret)", "(secret)")


def test_a_replaced_credential_is_recorded_without_its_value(stack):
    for _ in range(2):
        module_credential_set(actor=SHELL, stack=stack, host="git.example.com", token=CANARY)
    change = {"before": "(HTTPS token)", "after": "(a new HTTPS token)"}
    assert Event.objects.last().details["credential"] == change
    assert CANARY not in whole_log()


def test_a_job_is_recorded_once_for_each_state_that_it_reads(cast, stack):
    upstream = stack_create(
        actor=SHELL, slug="network", environment=cast.prod, repository=stack.repository
    )
    dependency_add(actor=SHELL, stack=stack, upstream=upstream)
    for each, serial in ((stack, 4), (upstream, 7)):
        store_state(waiting(cast, each), state_file(serial, outputs={"a": output(CANARY)}))
    job = planning(cast, stack)
    engine = BackendClient(job)
    for slug in ("web", "network", "web", "network"):
        assert engine.read(slug=slug).status_code == 200
    reads = Event.objects.filter(action__endswith="read", run_id=job.run_id)
    assert [(each.action, each.stack, each.details["serial"]) for each in reads] == [
        ("state.read", "web", 4),
        ("state.outputs_read", "network", 7),
    ]
    assert CANARY not in whole_log()
