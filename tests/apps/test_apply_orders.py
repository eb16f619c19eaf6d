"""An apply that nobody waits for starts once, through the gate, and says what started it."""

from datetime import timedelta

import pytest

from apps.accounts.models import Role, User
from apps.accounts.tokens import token_revoke
from apps.approvals.models import ApplyOrder
from apps.approvals.ordering import order_cancel, plan_request_with_order
from apps.approvals.services import apply_request, approval_withdraw, run_reject
from apps.approvals.starting import apply_start
from apps.audit.models import Event
from apps.backups.voiding import work_void
from apps.core.actor import SERVER_SHELL as SHELL
from apps.core.errors import Conflict, Invalid
from apps.pipelines.scheduler import applies
from apps.policies.freezes import freeze_recurring, frozen_until
from apps.retention.deleting import stack_delete
from apps.runs.jobs import job_abandon
from apps.stacks.services.variables import variable_set
from tests.support.api_calls import calling_as
from tests.support.batches import succeed, take
from tests.support.cast import make_user
from tests.support.fleets import depend, make_stacks
from tests.support.orders import approve, freeze, in_hours, looked_at, order, set_applying
from tests.support.receipts import abandoned, applied, said_of
from tests.support.runs import approved, claim, finish_plan, planning, read, waiting


def starter_in_receipt(run):
    job = claim(run)
    assert apply_start(job)
    return said_of(abandoned(job, exit_code=0))["started_by"]


def drops():
    return [each.details["problem"] for each in Event.objects.filter(action="apply.order_dropped")]


def test_the_last_approval_applies_where_the_environment_says_so(cast, stack):
    set_applying(cast.prod)
    run = waiting(cast, stack)
    approve(run, cast.approver1)
    assert looked_at(run).status == "needs_approval"
    approve(run, cast.approver2)
    run = looked_at(run)
    assert (run.status, run.jobs.filter(phase="apply").count()) == ("apply_queued", 1)
    what = "the environment's setting to apply when approved"
    assert run.transitions.last().note == f"Started by {what}."
    assert Event.objects.get(action="run.apply_queued").details["started_by"] == what
    expected = {"name": "portal", "is_person": False, "trigger": "environment", "description": what}
    assert starter_in_receipt(run) == expected


def test_a_click_is_recorded_as_one(cast, stack):
    said = said_of(applied(cast, stack))["started_by"]
    assert (said["name"], said["is_person"], said["trigger"]) == ("requester", True, "request")


def test_switching_it_on_starts_nothing_that_was_approved_before(cast, stack):
    run = approved(cast, stack)
    set_applying(cast.prod)
    approve(run, cast.admin)
    assert looked_at(run).status == "approved"


def test_switching_it_off_stops_what_has_not_started(cast, stack):
    set_applying(cast.prod)
    run = approved(cast, stack)
    set_applying(cast.prod, False)
    assert looked_at(run).status == "approved"
    set_applying(cast.prod)
    assert looked_at(run).status == "approved"


@pytest.mark.parametrize("options", [{"mode": "destroy"}, {"emergency": True, "reason": "Down"}])
def test_a_destroy_or_an_emergency_needs_an_order_of_its_own(cast, stack, options):
    set_applying(cast.prod)
    run = finish_plan(planning(cast, stack, **options))
    approve(run, cast.approver1, cast.approver2)
    assert looked_at(run).status == "approved"
    order(cast.requester, run, apply_when_approved=True)
    assert looked_at(run).status == "apply_queued"


@pytest.mark.parametrize(("choice", "status"), [(True, "apply_queued"), (False, "approved")])
def test_the_choice_made_with_the_request_overrules_the_environment(cast, stack, choice, status):
    set_applying(cast.prod, not choice)
    body = {"apply_when_approved": choice}
    asked = calling_as(cast.requester).ok("POST", "/stacks/web/runs", body)
    assert asked["apply_when_approved"] is choice
    run = finish_plan(claim(stack.runs.get()))
    approve(run, cast.approver1, cast.approver2)
    assert looked_at(run).status == status


def test_a_preview_takes_no_order(cast, stack):
    with pytest.raises(Invalid, match="never applied"):
        plan_request_with_order(
            actor=cast.requester.actor, stack=stack, ref="feature", apply_when_approved=True
        )
    assert not stack.runs.exists()


def test_a_schedule_waits_for_its_time(cast, stack, time_machine):
    run, api, time = approved(cast, stack), calling_as(cast.admin), in_hours(2)
    freeze(cast.prod, ends_at=time)
    body = {"digest": run.digest, "not_before": time.isoformat()}
    said = api.ok("POST", f"/runs/{run.pk}/apply", body)
    assert (said["status"], said["apply_order"]["state"]) == ("approved", "pending")
    assert said["not_before"]
    time_machine.move_to(time - timedelta(seconds=1), tick=False)
    assert looked_at(run).status == "approved"
    time_machine.move_to(time, tick=False)
    assert looked_at(run).status == "apply_queued"
    starter = api.ok("GET", f"/runs/{run.pk}")["started_by"]
    assert (starter["name"], starter["trigger"]) == ("admin", "schedule")
    assert starter_in_receipt(run) == starter


def test_an_order_can_wait_for_both_its_time_and_its_approvals(cast, stack, time_machine):
    run = waiting(cast, stack)
    order(cast.requester, run, apply_when_approved=True, not_before=in_hours(1))
    time_machine.move_to(in_hours(2))
    assert (looked_at(run).status, drops()) == ("needs_approval", [])
    approve(run, cast.approver1, cast.approver2)
    assert looked_at(run).status == "apply_queued"


def test_the_environment_does_not_overtake_a_schedule(cast, stack):
    set_applying(cast.prod)
    run = waiting(cast, stack)
    order(cast.requester, run, apply_when_approved=True, not_before=in_hours(1))
    approve(run, cast.approver1, cast.approver2)
    assert looked_at(run).status == "approved"


def test_what_cannot_be_ordered_is_refused_at_once(cast, stack):
    run, api = waiting(cast, stack), calling_as(cast.requester)

    def refusal(**body):
        terms = {"digest": run.digest, "not_before": in_hours(1).isoformat()}
        return api.refusal("POST", f"/runs/{run.pk}/apply", terms | body)

    assert refusal() == (409, "gate_quorum")
    approve(run, cast.approver1, cast.approver2)
    assert refusal(digest="0" * 64) == (409, "wrong_digest")
    assert refusal(not_before=in_hours(1).replace(tzinfo=None).isoformat()) == (422, "invalid")
    assert refusal(not_before=in_hours(73).isoformat()) == (422, "expires_first")
    assert api.refusal("DELETE", f"/runs/{run.pk}/apply") == (409, "no_order")
    variable_set(actor=SHELL, stack=stack, name="size", value="large")
    assert refusal() == (409, "wrong_status")
    assert not ApplyOrder.objects.exists()


def test_a_time_that_has_passed_applies_at_once(cast, stack):
    run = order(cast.requester, approved(cast, stack), not_before=in_hours(-1))
    assert run.status == "apply_queued"


def test_a_canceled_order_is_not_taken_up_by_the_environment(cast, stack, time_machine):
    set_applying(cast.prod)
    run = order(cast.requester, approved(cast, stack), not_before=in_hours(1))
    said = calling_as(cast.admin).ok("DELETE", f"/runs/{run.pk}/apply")
    assert (said["status"], said["not_before"]) == ("approved", None)
    assert (said["apply_order"]["state"], said["apply_order"]["by"]) == ("canceled", "admin")
    time_machine.move_to(in_hours(2))
    approval_withdraw(actor=cast.approver1.actor, run=run)
    approve(run, cast.approver1)
    assert looked_at(run).status == "approved"


def test_a_started_order_cannot_be_canceled(cast, stack):
    run = looked_at(order(cast.requester, approved(cast, stack), apply_when_approved=True))
    with pytest.raises(Conflict, match="Apply queued"):
        order_cancel(actor=cast.requester.actor, run=run)


SPOILERS = {
    "Frozen until": lambda cast, run, user: freeze(cast.prod, ends_at=in_hours(3)),
    "1 of 2 approvals": lambda cast, run, _: approval_withdraw(actor=cast.approver1.actor, run=run),
    "went stale": lambda _, run, __: variable_set(actor=SHELL, stack=run.stack, name="a", value=""),
    "no longer an operator": lambda cast, run, user: user.globalgrants.all().delete(),
    "who ordered it": lambda _, run, user: User.objects.filter(pk=user.pk).update(is_active=False),
    "been revoked": lambda cast, run, user: token_revoke(actor=SHELL, token=user.tokens.get()),
}


@pytest.mark.parametrize("problem", SPOILERS)
def test_a_refused_order_is_dropped_once(cast, stack, time_machine, problem):
    run, operator = approved(cast, stack), make_user("night", Role.OPERATOR)
    body = {"digest": run.digest, "not_before": in_hours(1).isoformat()}
    calling_as(operator).ok("POST", f"/runs/{run.pk}/apply", body)
    SPOILERS[problem](cast, run, operator)
    for _ in range(2):
        time_machine.move_to(in_hours(2))
        assert not looked_at(run).jobs.filter(phase="apply").exists()
    assert [problem in each for each in drops()] == [True]


def test_an_order_does_not_outlive_its_token(cast, stack, time_machine):
    run, api = waiting(cast, stack), calling_as(cast.requester, days=1)
    path, body = f"/runs/{run.pk}/apply", {"digest": run.digest, "apply_when_approved": True}
    too_late = api.call("POST", path, body | {"not_before": in_hours(25).isoformat()})
    assert "This token expires first" in too_late.json()["detail"]
    api.ok("POST", path, body)
    time_machine.move_to(in_hours(25))
    approve(run, cast.approver1, cast.approver2)
    assert looked_at(run).status == "approved"
    assert ["has expired" in each for each in drops()] == [True]


def test_an_order_that_breaks_the_scheduler_is_not_tried_for_ever(cast, stack, monkeypatch):
    run = order(cast.requester, approved(cast, stack), apply_when_approved=True)
    monkeypatch.setattr(applies, "apply_queue", lambda **_: 1 / 0)
    assert (looked_at(run).status, len(drops())) == ("approved", 1)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_run_that_a_worker_sends_back_stays_there(cast, stack, by_hand):
    set_applying(cast.prod)
    run = approved(cast, stack)
    if by_hand:
        apply_request(actor=cast.requester.actor, run=run, digest=run.digest)
    job_abandon(job=claim(looked_at(run)))
    assert looked_at(run).status == "approved"


def test_an_upstream_goes_first_even_if_it_is_approved_last(cast, repository):
    network, app = make_stacks(cast.prod, repository, "network app")
    depend(app, network)
    set_applying(cast.prod)
    first, second = waiting(cast, network), approved(cast, app)
    assert (looked_at(second).status, drops()) == ("approved", [])
    assert "goes first" in read(cast.viewer, f"/runs/{second.pk}/")
    approve(first, cast.approver1, cast.approver2)
    assert (looked_at(first).status, looked_at(second).status) == ("apply_queued", "approved")
    succeed(take("network"))
    assert looked_at(second).status == "apply_queued"


def test_a_rejection_ends_the_order_quietly(cast, stack):
    run = order(cast.requester, waiting(cast, stack), apply_when_approved=True)
    run_reject(actor=cast.approver1.actor, run=run, reason="No")
    assert (looked_at(run).apply_order.state, drops()) == ("dropped", [])


def test_a_restored_backup_starts_nothing_and_tells_nobody(cast, stack):
    run = order(cast.requester, approved(cast, stack), apply_when_approved=True)
    work_void(actor=SHELL, source="monday.backup", details={})
    assert (looked_at(run).status, drops()) == ("stale", [])


def test_an_order_goes_with_its_stack(cast, stack):
    order(cast.requester, waiting(cast, stack), apply_when_approved=True)
    stack_delete(actor=SHELL, stack=stack)
    assert not ApplyOrder.objects.exists()


def test_freezes_that_adjoin_end_together(cast, stack):
    now, first, second, horizon = (in_hours(hours) for hours in (0.1, 1, 2, 72))
    freeze(cast.prod, ends_at=first)
    freeze(stack, starts_at=first, ends_at=second)
    freeze(stack, starts_at=in_hours(3), ends_at=in_hours(4))
    assert frozen_until(stack, now, horizon=horizon) == second
    assert frozen_until(stack, second, horizon=horizon) is None
    freeze_recurring(
        actor=SHELL, scope=stack, reason="Always", cron="0 0 * * *", time_zone="UTC", hours=24
    )
    assert frozen_until(stack, now, horizon=horizon) > horizon
