from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction
from django.utils import timezone

from apps.approvals import gate
from apps.approvals.services import apply_request, run_refresh
from apps.approvals.starting import Refused, apply_refuse, apply_start
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Conflict
from apps.plans.models import SealedPlan
from apps.runs.jobs import job_abandon
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.stacks import stack_create, stack_set_archived, stack_update
from apps.stacks.services.variables import variable_set
from tests.support.runs import applying, approved, claim, fail, finish_plan, planning, waiting
from tests.support.states import output, state_file, store_state


def at_the_gate(cast, run):
    return claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))


def failing(run):
    checks = gate.database_checks(Run.objects.get(pk=run.pk))
    return {check.rule.key for check in checks if check.problem}


def set_variable(stack, value, **options):
    variable_set(actor=SERVER_SHELL, stack=stack, name="size", value=value, **options)


def age(run, hours):
    Run.objects.filter(pk=run.pk).update(ready_at=timezone.now() - timedelta(hours=hours))


def block(run):
    run.findings.create(rule="forbidden", level="block", message="No.")


def lose_locking(run):
    text = run.sealed_plan.manifest_json.replace('"locks":true', '"locks":false')
    SealedPlan.objects.update(manifest_json=text)


def move(run):
    stack_update(actor=SERVER_SHELL, stack=run.stack, path="elsewhere")


def archive(run):
    stack_set_archived(actor=SERVER_SHELL, stack=run.stack, archived=True)


@pytest.fixture
def upstream_run(cast, stack, repository):
    upstream = stack_create(
        actor=SERVER_SHELL, slug="network", environment=cast.prod, repository=repository
    )
    dependency_add(actor=SERVER_SHELL, stack=stack, upstream=upstream)
    run = waiting(cast, upstream)
    store_state(run, state_file(1, outputs={"zone": output("north")}))
    return run


@pytest.mark.parametrize(
    ("change", "rule", "status"),
    [
        (lambda run: store_state(run, state_file()), gate.STATE, Status.STALE),
        (lambda run: set_variable(run.stack, "large"), gate.INPUTS, Status.STALE),
        (move, gate.INPUTS, Status.STALE),
        (lambda run: age(run, 73), gate.CURRENT, Status.STALE),
        (archive, gate.CURRENT, Status.STALE),
        (block, gate.FINDINGS, Status.FAILED),
        (lose_locking, gate.FINDINGS, Status.FAILED),
    ],
)
def test_a_change_at_the_last_moment_keeps_the_engine_from_starting(
    cast, stack, change, rule, status
):
    job = at_the_gate(cast, approved(cast, stack))
    change(job.run)
    with pytest.raises(Refused) as refusal:
        apply_start(job)
    apply_refuse(job, refusal.value)
    job = Job.objects.get(pk=job.pk)
    assert (job.state, job.apply_started_at, job.run.status) == (Job.State.REFUSED, None, status)
    assert Event.objects.get(action="gate.refused").details["check"] == rule.key


def test_what_a_plan_does_not_rest_on_may_change(cast, stack):
    set_variable(stack, "old credential", kind="env", secret=True, rotates=True)
    run = approved(cast, stack)
    set_variable(stack, "new credential", kind="env", secret=True)
    stack_update(actor=SERVER_SHELL, stack=stack, description="The shop", tags=["shop"])
    finish_plan(planning(cast, stack, ref="feature"))
    fail(planning(cast, stack))
    age(run, 71)
    assert apply_start(at_the_gate(cast, run))
    assert Event.objects.get(action="gate.passed").details == {
        "digest": run.digest,
        "approvers": ["approver1", "approver2"],
    }


def test_a_secret_terraform_variable_cannot_rotate_under_a_plan(cast, stack):
    set_variable(stack, "old password", secret=True)
    run = approved(cast, stack)
    set_variable(stack, "new password", secret=True)
    assert failing(run) == {"inputs"}
    assert "password" not in run.sealed_plan.manifest_json


def test_a_newer_plan_makes_an_approved_one_stale(cast, stack):
    run = approved(cast, stack)
    newer = waiting(cast, stack)
    with pytest.raises(Conflict, match=f"Run {newer.pk} is a newer plan"):
        at_the_gate(cast, run)
    assert Run.objects.get(pk=run.pk).status == Status.STALE


def test_only_an_upstreams_outputs_matter(cast, stack, upstream_run):
    run = approved(cast, stack)
    store_state(upstream_run, state_file(2, outputs={"zone": output("north")}))
    assert failing(run) == set()
    store_state(upstream_run, state_file(3, outputs={"zone": output("south")}))
    assert failing(run) == {"inputs"}


def test_an_upstream_that_cannot_be_read_refuses(cast, stack, upstream_run):
    run = approved(cast, stack)
    store_state(upstream_run, b'{"serial": 2, "lineage": "first", "encrypted_data": "AAAA"}')
    run = run_refresh(run)
    assert run.status == Status.STALE
    assert "The outputs of an upstream stack cannot be read" in run.error


def test_an_apply_with_no_recorded_exit_blocks_the_next_but_keeps_its_approvals(cast, stack):
    dead = applying(cast, stack)
    job_abandon(job=dead)
    run = approved(cast, stack)
    with pytest.raises(Conflict, match=f"all that run {dead.run_id} did"):
        at_the_gate(cast, run)
    assert Run.objects.get(pk=run.pk).status == Status.APPROVED
    assert Event.objects.last().action == "apply.refused"


def test_a_plan_starts_only_once(cast, stack):
    job = applying(cast, stack)
    with pytest.raises(Refused, match="started before"):
        apply_start(job)
    with pytest.raises(IntegrityError, match="one_started_apply_per_run"), transaction.atomic():
        job.run.jobs.create(stack=stack, state=Job.State.FAILED, apply_started_at=timezone.now())


def test_worker_checks_are_pending_until_a_worker_makes_them(cast, stack):
    checks = gate.checklist(approved(cast, stack))
    assert {(check.by_worker, check.result) for check in checks} == {
        (False, "pass"),
        (True, "pending"),
    }
