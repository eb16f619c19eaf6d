"""A new value for a secret environment variable makes a plan stale, unless it rotates."""

import pytest
from msgspec.structs import replace

from apps.approvals import gate
from apps.core import keys
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Invalid
from apps.plans.models import SealedPlan
from apps.runs.models import Run
from apps.stacks.services.variable_sets import (
    variable_set_create,
    variable_set_delete,
    variable_set_update,
)
from apps.stacks.services.variables import variable_delete, variable_put
from tests.support.fleets import api_as
from tests.support.runs import approved, read, waiting

NAME = "DATABASE_URL"


def new_set(cast, name, priority=0):
    return variable_set_create(actor=SHELL, environment=cast.prod, name=name, priority=priority)


@pytest.fixture(params=["stack", "set"])
def owner(request, cast, stack):
    return stack if request.param == "stack" else new_set(cast, "common")


def put(owner, value, **fields):
    fields = {"name": NAME, "kind": "env", "secret": True} | fields
    return variable_put(actor=SHELL, owner=owner, value=value, **fields)


def is_stale(run):
    checks = gate.database_checks(Run.objects.get(pk=run.pk))
    return any(check.problem for check in checks if check.rule is gate.INPUTS)


@pytest.mark.parametrize("phase", ["both", "plan", "apply"])
def test_a_new_value_makes_an_approved_plan_stale(cast, stack, owner, phase):
    put(owner, "first database", phase=phase)
    run = approved(cast, stack)
    put(owner, "first database", phase=phase)
    assert not is_stale(run)
    put(owner, "another database", phase=phase)
    assert is_stale(run)
    assert "database" not in run.sealed_plan.manifest_json


def test_a_secret_marked_before_the_plan_rotates_and_stays_marked(cast, stack, owner):
    put(owner, "first", rotates=True)
    run = approved(cast, stack)
    assert put(owner, "second", secret=None).rotates
    assert not is_stale(run)
    put(owner, "third", rotates=False)
    assert is_stale(run)


def test_marking_it_after_the_plan_does_not_help(cast, stack, owner):
    put(owner, "first")
    run = approved(cast, stack)
    put(owner, "", rotates=True)
    put(owner, "second")
    assert is_stale(run)


@pytest.mark.parametrize("fields", [{"kind": "terraform"}, {"kind": "file"}, {"secret": False}])
def test_only_a_secret_environment_variable_rotates(stack, fields):
    with pytest.raises(Invalid, match="Only a secret environment variable"):
        put(stack, "first", rotates=True, **fields)


def test_an_approver_sees_the_names_that_rotated_at_the_plan(cast, stack, owner):
    put(owner, "first", name="CLOUD_TOKEN", rotates=True)
    put(owner, "first")
    run = waiting(cast, stack)
    path, api = f"/runs/{run.pk}", api_as(cast.approver1)
    put(owner, "", rotates=True)
    assert "Rotating CLOUD_TOKEN may change" in read(cast.approver1, f"{path}/batch/")
    assert api("GET", f"{path}/batch").json()["odd_ones"][0]["rotating"] == ["CLOUD_TOKEN"]
    assert "Rotating CLOUD_TOKENIts value may change" in read(cast.approver1, f"{path}/")
    assert api("GET", f"{path}/target").json()["rotating"] == ["CLOUD_TOKEN"]


def approved_before_secrets_had_fingerprints(cast, stack):
    run = approved(cast, stack)
    manifest = run.sealed_plan.manifest
    kept = {name: value for name, value in manifest.fingerprints.items() if name != "secrets"}
    assert kept["variables"] == keys.fingerprint([("env", NAME, "both", False, True, "")])
    older = replace(manifest, fingerprints=kept)
    SealedPlan.objects.filter(run=run).update(manifest_json=older.encode())
    return run


def test_an_older_plan_holds_until_a_value_changes(cast, stack, owner):
    put(owner, "first")
    run = approved_before_secrets_had_fingerprints(cast, stack)
    assert not is_stale(run)
    put(owner, "first", rotates=True)
    assert not is_stale(run)
    put(owner, "second")
    assert is_stale(run)


@pytest.mark.parametrize("how", ["variable deleted", "set deleted", "outranked"])
def test_an_older_plan_is_stale_when_an_overridden_value_takes_over(cast, stack, how):
    lower, higher = new_set(cast, "lower"), new_set(cast, "higher", 5)
    put(lower, "another database")
    in_force = put(stack if how == "variable deleted" else higher, "first database")
    run = approved_before_secrets_had_fingerprints(cast, stack)
    variable_set_update(actor=SHELL, variable_set=lower, name="lower", description="A", priority=0)
    elsewhere = variable_set_create(actor=SHELL, environment=cast.dev, name="lower")
    variable_delete(actor=SHELL, variable=put(elsewhere, "a third database"))
    assert not is_stale(run)
    if how == "variable deleted":
        variable_delete(actor=SHELL, variable=in_force)
    elif how == "set deleted":
        variable_set_delete(actor=SHELL, variable_set=higher)
    else:
        variable_set_update(
            actor=SHELL, variable_set=lower, name="lower", description="A", priority=9
        )
    assert is_stale(run)
