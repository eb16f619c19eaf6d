import pytest
from django.core.management import call_command
from django.db import IntegrityError, transaction

from apps.approvals.services import apply_request
from apps.approvals.starting import apply_start
from apps.core.actor import WORKER
from apps.core.errors import Conflict
from apps.runs import lifecycle
from apps.runs.jobs import apply_exit_record, job_abandon
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import plan_request, run_cancel, run_kill
from apps.states.recovery import unrecovered_jobs
from tests.support.runs import applying, approved, claim, fail, finish_plan, planning


def status_of(job):
    return Run.objects.get(pk=job.run_id).status


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run")


def test_an_ended_run_can_only_turn_out_to_have_been_applied():
    exits = {to for status in lifecycle.ENDED for to in lifecycle.TRANSITIONS.get(status, ())}
    assert exits == {Status.APPLIED}


def test_every_other_run_has_a_way_on():
    assert all(lifecycle.TRANSITIONS[status] for status in set(Status) - lifecycle.ENDED)


def test_every_transition_records_its_actor(cast, stack):
    assert list(applying(cast, stack).run.transitions.values_list("status", "actor_name")) == [
        ("queued", "requester"),
        ("planning", "worker"),
        ("needs_approval", "worker"),
        ("approved", "approver2"),
        ("apply_queued", "requester"),
        ("applying", "worker"),
    ]


def test_a_job_is_claimed_once_and_in_its_turn(cast, stack):
    first, second = (plan_request(actor=cast.requester.actor, stack=stack) for _ in range(2))
    assert claim(second) is None
    job = claim(first)
    assert (claim(first), claim(second)) == (None, None)
    with pytest.raises(IntegrityError, match="one_running_job_per_stack"), transaction.atomic():
        second.jobs.update(state=Job.State.RUNNING)
    finish_plan(job)
    assert claim(second).run.status == Status.PLANNING


def test_a_kill_comes_only_after_a_cancel(cast, stack):
    job, actor = applying(cast, stack), cast.requester.actor
    with pytest.raises(Conflict, match="canceled first"):
        run_kill(actor=actor, run=job.run)
    assert run_cancel(actor=actor, run=job.run).status == Status.APPLYING
    run_kill(actor=actor, run=job.run)
    assert Job.objects.get(pk=job.pk).kill_requested_at


def test_an_apply_that_is_canceled_at_the_gate_never_starts(cast, stack):
    run, actor = approved(cast, stack), cast.requester.actor
    job = claim(apply_request(actor=actor, run=run, digest=run.digest))
    assert run_cancel(actor=actor, run=run).status == Status.CANCELED
    assert not apply_start(job)


def test_a_worker_lost_at_the_gate_costs_no_approval_and_cannot_start_late(cast, stack):
    run, actor = approved(cast, stack), cast.requester.actor
    lost = claim(apply_request(actor=actor, run=run, digest=run.digest))
    job_abandon(job=lost)
    job = claim(apply_request(actor=actor, run=run, digest=run.digest))
    assert not apply_start(lost)
    assert apply_start(job)


def test_a_worker_lost_while_planning_blocks_nothing(cast, stack):
    job = planning(cast, stack)
    job_abandon(job=job)
    assert status_of(job) == Status.INTERRUPTED
    assert applying(cast, stack).run.status == Status.APPLYING


def test_a_worker_lost_after_a_good_exit_leaves_the_run_applied(cast, stack):
    job = applying(cast, stack)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    job_abandon(job=job)
    assert status_of(job) == Status.APPLIED


@pytest.mark.parametrize("give_up", [lambda job: job_abandon(job=job), fail])
def test_a_good_exit_that_is_found_late_makes_the_run_applied(cast, stack, give_up):
    job = applying(cast, stack)
    give_up(job)
    assert list(unrecovered_jobs(stack)) == [job]
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    job = Job.objects.get(pk=job.pk)
    assert (job.state, job.run.status, job.run.error) == (Job.State.SUCCEEDED, Status.APPLIED, "")
    assert not unrecovered_jobs(stack)


@pytest.mark.parametrize(("exit_code", "blocks"), [(1, False), (11, True), (137, True)])
def test_only_a_disorderly_exit_blocks_the_stack(cast, stack, exit_code, blocks):
    job = applying(cast, stack)
    apply_exit_record(actor=WORKER, job=job, exit_code=exit_code)
    fail(job)
    assert unrecovered_jobs(stack).exists() == blocks
