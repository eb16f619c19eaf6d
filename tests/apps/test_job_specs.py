"""A job is told all that it needs as plain data."""

from typing import get_args

import msgspec
import pytest

from apps.core.actor import SERVER_SHELL as SHELL
from apps.drills.services import drill_request
from apps.pipelines.spec import Operation, Spec
from apps.pipelines.worker.database import DatabasePortal
from apps.pipelines.worker.reporter import Reporter
from apps.pipelines.worker.specs import TASKS
from apps.policies.models import RegoSet
from apps.repairs.models import StateOperation
from apps.repairs.operations import push_rescued_request, restore_request
from apps.repairs.services import repair_request
from apps.runs.checks import check_request
from apps.runs.jobs import job_abandon
from apps.runs.kinds import Kind
from apps.runs.models import Job, Run
from apps.runs.services import plan_request
from apps.stacks.services.variables import variable_put
from apps.states.recovery import state_rescue
from apps.states.versions import versions_of
from tests.support.runs import applying
from tests.support.states import output, state_file, store_state


def spec_for(run, phase):
    run = Run.objects.get(pk=run.pk)
    job = Job(run=run, stack=run.stack, phase=phase)
    return DatabasePortal(job, Reporter(job)).spec


def round_trip(spec):
    return msgspec.json.decode(msgspec.json.encode(spec), type=Spec)


@pytest.fixture
def asking(cast, stack):
    """Of a stack with secrets, a policy, two states and an apply that broke off."""
    variable_put(
        actor=SHELL, owner=stack, name="db", value='{ pw = "s3cret-1" }', hcl=True, secret=True
    )
    for phase in ("plan", "apply"):
        variable_put(actor=SHELL, owner=stack, name="KEY", value=phase, kind="env", phase=phase)
    rego = RegoSet.objects.create(name="rules", files={"a.rego": "package a"}, deny_level="block")
    rego.environments.add(stack.environment)
    job = applying(cast, stack)
    for serial in (1, 2):
        outputs = {"token": output(f"made-up-token-{serial}", sensitive=True)}
        store_state(job.run, state_file(serial, outputs=outputs))
    state_rescue(job=job, content=state_file(3))
    job_abandon(job=job)
    return {"actor": cast.requester.actor, "stack": stack, "reason": "To see"}


@pytest.mark.parametrize(("kind", "phase"), TASKS)
def test_each_jobs_spec_survives_json(asking, stack, kind, phase):
    if kind in (Kind.PLAN, Kind.PREVIEW):
        run = plan_request(**asking, ref="refs/heads/other" if kind == Kind.PREVIEW else "")
    elif kind == Kind.STATE:
        run = restore_request(**asking, version_id=versions_of(stack).last().pk)
    elif kind == Kind.REPAIR:
        run = repair_request(**asking)
    elif kind == Kind.DRILL:
        run = drill_request(actor=asking["actor"], stack=stack)
    else:
        run = check_request(**asking, kind=kind)
    assert run.kind == kind
    spec = spec_for(run, phase)
    assert round_trip(spec) == spec


def test_the_spec_of_a_push_carries_the_rescued_applys_manifest(asking):
    spec = round_trip(spec_for(push_rescued_request(**asking), "plan"))
    assert spec.task.rescue.manifest.run == spec.task.rescue.run_id


def test_only_an_apply_is_given_the_applys_variables(asking):
    run = plan_request(**asking)

    def keys_in(spec):
        given = spec.variables.items()
        return {phase: [v.value for v in each if v.name == "KEY"] for phase, each in given}

    assert keys_in(spec_for(run, "plan")) == {"plan": ["plan"]}
    assert keys_in(spec_for(run, "apply")) == {"plan": ["plan"], "apply": ["apply"]}


def test_the_spec_knows_each_operation_that_is_rehearsed():
    assert set(get_args(Operation.__annotations__["kind"])) == set(StateOperation.Kind.values)
