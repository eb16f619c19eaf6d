import json

import pytest

from apps.approvals.services import apply_request, run_approve
from apps.approvals.starting import Refused, apply_refuse
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Conflict, Forbidden, Invalid
from apps.repairs.models import StateOperation
from apps.repairs.performing import operation_perform
from apps.repairs.services import repair_needed, repair_request
from apps.runs.jobs import job_abandon
from apps.states.locks import lock_of
from apps.states.recovery import rescued_state_export, state_rescue
from apps.states.versions import held_version, versions_of
from tests.support.runs import applying, claim
from tests.support.states import BackendClient, output, state_file

Operation = StateOperation.Repair
RESCUED = {"left": output("behind")}


@pytest.fixture
def dead(cast, stack):
    """An apply whose worker is gone, and whose engine holds the lock."""
    job = applying(cast, stack)
    job.engine = BackendClient(job)
    job.engine.lock()
    job_abandon(job=job)
    return job


def ask(cast, stack, reason="I looked."):
    return repair_request(actor=cast.requester.actor, stack=stack, reason=reason)


def approved_repair(cast, stack):
    run = ask(cast, stack)
    for approver in (cast.approver1, cast.approver2):
        run_approve(actor=approver.actor, run=run, digest=run.digest)
    return claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))


def repair(cast, stack):
    job = approved_repair(cast, stack)
    assert operation_perform(job, job.run.state_operation)
    job_abandon(job=job)
    return job.run.state_operation


def test_a_healthy_stack_or_a_running_apply_needs_no_repair(cast, stack):
    assert repair_needed(stack) is None
    BackendClient(applying(cast, stack)).lock()
    with pytest.raises(Conflict, match="no abandoned lock"):
        ask(cast, stack)


def test_a_repair_needs_an_operator_a_reason_and_the_quorum(cast, stack, dead):
    with pytest.raises(Forbidden):
        repair_request(actor=cast.viewer.actor, stack=stack, reason="I looked.")
    with pytest.raises(Invalid, match="what you have checked"):
        ask(cast, stack, " ")
    run = ask(cast, stack)
    with pytest.raises(Conflict, match="already an open repair"):
        ask(cast, stack)
    run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)
    with pytest.raises(Conflict, match="1 of 2"):
        apply_request(actor=cast.requester.actor, run=run, digest=run.digest)


def test_a_released_lock_ends_the_dead_jobs_token(cast, stack, dead):
    assert repair(cast, stack).kind == Operation.RELEASE_LOCK
    assert (lock_of(stack), repair_needed(stack)) == (None, None)
    assert dead.engine.write(state_file()).status_code == 401


def test_a_lock_is_not_released_if_its_holder_has_written_since(cast, stack, dead):
    job = approved_repair(cast, stack)
    dead.engine.write(state_file())
    with pytest.raises(Refused, match="has changed since"):
        operation_perform(job, job.run.state_operation)
    assert lock_of(stack).job == dead


@pytest.mark.parametrize("lineage", ["first", ""])
def test_rescued_state_becomes_a_new_version(cast, stack, dead, lineage):
    dead.engine.write(state_file(3))
    state_rescue(job=dead, content=state_file(2, lineage, outputs=RESCUED))
    assert repair(cast, stack).kind == Operation.RESTORE_RESCUED
    assert [(v.serial, v.lineage) for v in versions_of(stack)] == [(4, "first"), (3, "first")]
    assert json.loads(held_version(stack).read())["outputs"] == RESCUED
    assert (lock_of(stack), repair_needed(stack)) == (None, None)


def test_a_late_rescue_never_replaces_what_a_later_apply_saved(cast, stack, dead):
    repair(cast, stack)
    later = applying(cast, stack)
    engine = BackendClient(later)
    engine.lock()
    engine.write(state_file(1))
    job_abandon(job=later)
    repair(cast, stack)

    rescued = state_file(1, "", outputs=RESCUED)
    state_rescue(job=dead, content=rescued)
    assert repair(cast, stack).kind == Operation.SET_ASIDE_RESCUED
    assert held_version(stack).read() == state_file(1)
    assert rescued_state_export(actor=SERVER_SHELL, run_id=dead.run_id) == rescued
    assert repair_needed(stack) is None


@pytest.mark.parametrize("content", [b"", state_file(2)[:20], state_file(2, "other")])
def test_rescued_state_that_cannot_be_restored_does_not_block_for_good(cast, stack, dead, content):
    dead.engine.write(state_file(1))
    state_rescue(job=dead, content=content)
    job = approved_repair(cast, stack)
    with pytest.raises(Refused, match="cannot be restored") as refusal:
        operation_perform(job, job.run.state_operation)
    apply_refuse(job, refusal.value)
    assert lock_of(stack).job == dead

    assert "cannot be restored" in repair(cast, stack).explanation
    assert held_version(stack).read() == state_file(1)
    assert (lock_of(stack), repair_needed(stack)) == (None, None)


def test_an_emergency_never_gives_up_a_state_rescued_from_an_own_backend(cast, stack, dead):
    state_rescue(job=dead, content=state_file(2))
    plan = dead.run.sealed_plan
    plan.manifest_json = plan.manifest_json.replace('"in_portal":true', '"in_portal":false')
    plan.save()
    with pytest.raises(Invalid, match="full quorum"):
        repair_request(actor=cast.requester.actor, stack=stack, reason="Down", emergency=True)
