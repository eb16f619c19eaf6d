from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from apps.accounts.models import GlobalGrant, Role, User
from apps.accounts.tokens import token_issue, token_revoke, token_user
from apps.approvals.ordering import apply_order, order_cancel
from apps.approvals.services import apply_request, approval_withdraw
from apps.audit.models import Event
from apps.backups.voiding import work_void
from apps.core.actor import SERVER_SHELL, Scope
from apps.core.errors import Conflict
from apps.pipelines.scheduler.applies import orders_carry_out
from apps.pipelines.scheduler.batches import batches_advance
from apps.pipelines.scheduler.downstream import downstreams_follow
from apps.policies.freezes import freeze_lift, freeze_once
from apps.retention.deleting import stack_delete
from apps.rollouts.applying import batch_start, batch_stop, commit_start
from apps.rollouts.holds import hold_on
from apps.rollouts.planning import batch_plan_again
from apps.rollouts.progress import places_in
from apps.runs.models import Job, Run
from apps.stacks.models import Environment, Stack
from apps.verification.report import Convergence, Report
from tests.support.batches import (
    approved_batch,
    break_off,
    plan_of,
    planned_batch,
    plans_finish,
    queued,
    sign,
    succeed,
    take,
)
from tests.support.fleets import depend, let, make_stacks
from tests.support.runs import approved, claim, fail, finish_plan, planning
from tests.support.states import output, state_file, store_state


@pytest.fixture
def stacks(cast, repository):
    return make_stacks(cast.prod, repository, "a b c d")


@pytest.fixture
def start(cast):
    def start(batch, actor=cast.requester.actor, **options):
        batch_start(actor=actor, batch=batch, **options)
        batches_advance()

    return start


def state_of(batch):
    batch.refresh_from_db()
    return batch.state


def promote(stack, first):
    Stack.objects.filter(pk=stack.pk).update(promoted_from=first)


def change_outputs(job):
    store_state(job.run, state_file(1, outputs={"zone": output("north")}))


def test_a_few_go_at_a_time_and_each_end_starts_the_next(cast, stacks, start):
    batch = approved_batch(cast, stacks)
    start(batch, at_once=2)
    batches_advance()
    assert queued() == "a b"
    succeed(take("b"))
    assert queued() == "a c"
    for slug in "acd":
        succeed(take(slug))

    assert state_of(batch) == "finished"
    asked = Event.objects.filter(action="run.apply_queued")
    assert [each.actor_name for each in asked] == ["requester"] * 4
    assert asked[0].details["started_by"] == f"batch {batch.pk}, which requester started"
    of_batch = Event.objects.filter(subject=f"batch {batch.pk}").values_list("action", flat=True)
    assert list(of_batch) == ["batch.created", "batch.started", "batch.finished"]


def test_the_order_runs_through_promotion_and_stacks_outside_the_batch(cast, stacks, start):
    a, b, outside, d = stacks
    depend(a, outside)
    depend(outside, b)
    promote(b, d)
    start(approved_batch(cast, [a, b, d]))
    for slug in "dba":
        assert queued() == slug
        succeed(take(slug))


def test_a_plan_waits_for_its_approvals_and_so_do_those_after_it(cast, stacks, start):
    a, b, c, _ = stacks
    depend(b, a)
    batch = planned_batch(cast, [a, b, c])
    sign(cast, plan_of(batch, "b"), plan_of(batch, "c"))
    approval_withdraw(actor=cast.approver1.actor, run=plan_of(batch, "c"))
    start(batch)
    assert (queued(), state_of(batch)) == ("", "applying")
    sign(cast, plan_of(batch, "a"))
    batches_advance()
    assert queued() == "a"


@pytest.mark.parametrize(
    "end",
    [break_off, lambda job: succeed(job, Report(Convergence(count=1)))],
    ids=["exit", "verdict"],
)
def test_a_failure_stops_it_and_resuming_leaves_the_dependants_alone(cast, stacks, start, end):
    a, *_, d = stacks
    depend(d, a)
    batch = approved_batch(cast, stacks)
    start(batch, at_once=3)
    failing, running = take("a"), take("b")
    end(failing)
    assert (queued(), state_of(batch), plan_of(batch, "c").status) == ("", "stopped", "approved")
    succeed(running)
    assert queued() == ""

    start(batch)
    assert queued() == "c"
    succeed(take("c"))
    assert (state_of(batch), plan_of(batch, "d").status) == ("finished", "approved")

    (again,), _ = batch_plan_again(actor=cast.requester.actor, batch=batch)
    plans_finish()
    sign(cast)
    start(batch)
    assert (again.stack, queued()) == (a, "a")
    succeed(take("a"))
    assert queued() == "d"


def test_told_to_go_on_it_skips_only_what_follows_the_failure(cast, stacks, start):
    a, b, c, _ = stacks
    depend(b, a)
    promote(c, b)
    batch = approved_batch(cast, stacks)
    start(batch, at_once=1, keep_going=True)
    break_off(take("a"))
    succeed(take("d"))
    held = {each.run.stack.slug: each.held_by for each in places_in(batch)}
    assert held == {"a": [], "d": [], "b": ["a"], "c": ["a", "b"]}
    assert (queued(), state_of(batch)) == ("", "finished")


def test_stopping_calls_off_only_its_own_queued_applies(cast, stacks, start):
    batch = approved_batch(cast, stacks)
    start(batch, at_once=2)
    running, by_hand = take("a"), plan_of(batch, "d")
    apply_request(actor=cast.admin.actor, run=by_hand, digest=by_hand.digest)
    batch_stop(actor=cast.admin.actor, batch=batch)
    succeed(running)
    batches_advance()
    assert (queued(), state_of(batch), batch.note) == ("d", "stopped", "admin stopped it.")
    start(batch, at_once=2)
    assert queued() == "b d"


def test_a_refusal_of_the_gate_is_tried_once_for_each_start(cast, stacks, start):
    batch = approved_batch(cast, stacks[:2])
    until = timezone.now() + timedelta(days=1)
    freeze = freeze_once(
        actor=SERVER_SHELL, scope=stacks[0], reason="Sale", starts_at=None, ends_at=until
    )
    start(batch, keep_going=True)
    batches_advance()
    assert (queued(), Event.objects.filter(action="apply.refused").count()) == ("b", 1)
    assert state_of(batch) == "applying"
    assert "Frozen until" in Event.objects.get(action="apply.order_dropped").details["problem"]
    assert "Frozen until" in places_in(batch)[0].refusal
    succeed(take("b"))
    freeze_lift(actor=SERVER_SHELL, freeze=freeze)
    start(batch)
    assert queued() == "a"


@pytest.mark.parametrize("loss", ["role", "account", "token"])
def test_it_stops_when_its_starter_may_no_longer_apply(cast, stacks, start, loss):
    batch = approved_batch(cast, stacks[:2])
    token, secret = token_issue(actor=SERVER_SHELL, user=cast.requester, name="ci")
    start(batch, token_user(secret).actor, at_once=1)
    job = take("a")
    if loss == "role":
        GlobalGrant.objects.filter(user=cast.requester).delete()
    elif loss == "account":
        User.objects.filter(pk=cast.requester.pk).update(is_active=False)
    else:
        token_revoke(actor=SERVER_SHELL, token=token)
    succeed(job)
    assert (queued(), state_of(batch)) == ("", "stopped")


def test_stacks_beyond_the_starters_role_or_scope_are_left_out(cast, stacks, start):
    a, b, c, _ = stacks
    depend(c, a)
    batch = approved_batch(cast, [a, b, c])
    scope = Scope(stack_ids=frozenset({b.pk, c.pk}))
    _, secret = token_issue(actor=SERVER_SHELL, user=cast.requester, name="ci", scope=scope)
    start(batch, token_user(secret).actor)
    succeed(take("b"))
    assert (queued(), state_of(batch)) == ("", "finished")


def test_a_circle_is_held_and_the_rest_go_on(cast, stacks, start):
    a, b, c, _ = stacks
    depend(a, b)
    promote(b, a)
    depend(c, a)
    batch = approved_batch(cast, stacks)
    start(batch)
    succeed(take("d"))
    assert (queued(), state_of(batch)) == ("", "finished")
    assert [each.run.stack.slug for each in places_in(batch) if each.is_in_circle] == ["a", "b"]


@pytest.mark.parametrize("had_changes", [True, False])
def test_a_downstream_plan_comes_back_once_and_keeps_its_turn(cast, stacks, start, had_changes):
    a, b, c, _ = stacks
    depend(b, a)
    promote(c, b)
    batch = approved_batch(cast, [a, b, c])
    old = plan_of(batch, "b")
    if not had_changes:
        Run.objects.filter(pk=old.pk).update(status="no_changes", ended_at=timezone.now())
    start(batch)
    job = take("a")
    change_outputs(job)
    downstreams_follow()
    batches_advance()
    succeed(job)
    downstreams_follow()
    plans_finish()
    batches_advance()

    new = plan_of(batch, "b")
    assert list(b.runs.all()) == [new, old]
    assert (new.status, queued(), state_of(batch)) == ("needs_approval", "", "applying")
    sign(cast)
    batches_advance()
    for slug in "bc":
        assert queued() == slug
        succeed(take(slug))


def test_readers_wait_until_the_applied_outputs_have_been_looked_at(cast, stacks, start):
    a, b, *_ = stacks
    depend(b, a)
    batch = approved_batch(cast, [a, b])
    start(batch)
    succeed(take("a"), moves_on=False)
    batches_advance()
    assert (queued(), state_of(batch)) == ("", "applying")
    downstreams_follow()
    batches_advance()
    assert queued() == "b"


def test_someone_elses_plan_joins_only_when_an_operator_asks(cast, stacks, start):
    a, b, *_ = stacks
    batch = planned_batch(cast, [a, b])
    Run.objects.update(status="stale")
    newer = approved(cast, a)
    destroy = finish_plan(planning(cast, b, mode="destroy"))
    with pytest.raises(Conflict, match="left for you to apply"):
        start(batch)
    plans, (refusal,) = batch_plan_again(actor=cast.requester.actor, batch=batch)
    assert plans == [newer]
    assert f"run {destroy.pk}, which cannot join" in refusal.error.detail


def test_a_commits_batch_keeps_its_order_and_leaves_destroys_out(cast, stacks):
    a, b, c, d = stacks
    depend(b, a)
    runs = [approved(cast, stack) for stack in (a, b, c)]
    sign(cast, finish_plan(planning(cast, d, mode="destroy")))
    let(cast.outsider, b, c, role=Role.OPERATOR)
    batch = commit_start(actor=cast.outsider.actor, run=runs[1])
    batches_advance()
    assert queued() == "c"
    succeed(take("c"))
    assert commit_start(actor=cast.requester.actor, run=runs[0]) == batch
    batches_advance()
    assert queued() == "a"


def why_held(run):
    return hold.why if (hold := hold_on(run)) else ""


def test_a_plan_that_applies_by_itself_is_held_for_the_order(cast, stacks, start):
    a, b, c, d = stacks
    depend(b, a)
    depend(d, c)
    batch = approved_batch(cast, [a, b])
    first, second = plan_of(batch, "a"), plan_of(batch, "b")
    assert (why_held(first), "goes first" in why_held(second)) == ("", True)
    start(batch)
    assert "in its turn" in why_held(second)
    batch_stop(actor=cast.requester.actor, batch=batch)
    assert "is stopped" in why_held(first)

    first, second = approved(cast, c), approved(cast, d)
    assert (why_held(first), "of this commit" in why_held(second)) == ("", True)
    apply_request(actor=cast.requester.actor, run=first, digest=first.digest)
    succeed(take("c"))
    assert why_held(second) == ""


def test_a_run_keeps_its_time_and_is_left_out_once_that_is_canceled(cast, stacks, start):
    batch, operator = approved_batch(cast, stacks[:2]), cast.requester.actor
    run, later = plan_of(batch, "a"), timezone.now() + timedelta(hours=1)
    apply_order(actor=operator, run=run, digest=run.digest, not_before=later)
    start(batch)
    succeed(take("b"))
    assert (queued(), state_of(batch)) == ("", "applying")
    order_cancel(actor=operator, run=run)
    batches_advance()
    assert (queued(), state_of(batch)) == ("", "finished")
    start(batch)
    assert queued() == "a"


def test_an_environment_that_applies_when_approved_keeps_the_order(cast, stacks):
    a, b, *_ = stacks
    depend(a, b)
    Environment.objects.update(apply_when_approved=True)
    approved_batch(cast, [a, b])
    for slug in "ba":
        downstreams_follow()
        orders_carry_out()
        assert queued() == slug
        succeed(take(slug))


def test_a_restore_stops_it(cast, stacks, start):
    batch = approved_batch(cast, stacks[:2])
    start(batch, at_once=1)
    work_void(actor=SERVER_SHELL, source="backup.zip", details={})
    batches_advance()
    assert (queued(), state_of(batch)) == ("", "stopped")


def test_a_failed_plan_holds_its_dependants_and_its_stack_can_be_deleted(cast, stacks, start):
    a, b, *_ = stacks
    promote(a, b)
    batch = approved_batch(cast, [a, b])
    Run.objects.filter(stack=b).update(status="stale")
    batch_plan_again(actor=cast.requester.actor, batch=batch)
    fail(claim(plan_of(batch, "b")))
    start(batch)
    assert (queued(), state_of(batch)) == ("", "finished")
    stack_delete(actor=SERVER_SHELL, stack=a)
    assert [each.run.stack for each in places_in(batch)] == [b]


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_processes_that_move_it_on_together_start_each_apply_once(cast, stacks, monkeypatch):
    monkeypatch.setattr("apps.runs.queue.send_after_commit", lambda *_: None)
    batch = planned_batch(cast, stacks)
    batch_start(actor=cast.requester.actor, batch=batch, at_once=3)
    sign(cast)

    def advance(_):
        try:
            batches_advance()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(advance, range(4)))
    assert (queued(), Job.objects.filter(phase="apply").count()) == ("a b c", 3)
    assert not Event.objects.filter(action="apply.refused").exists()
