"""A new value for a secret environment variable makes a plan stale, unless it rotates."""

import pytest

from apps.approvals import gate
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Invalid
from apps.runs.models import Run
from apps.stacks.services.variable_sets import (
    variable_set_create,
)
from apps.stacks.services.variables import variable_put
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
    assert "Rotating CLOUD_TOKENIts value may change" in read(cast.approver1, f"/runs/{run.pk}/")
