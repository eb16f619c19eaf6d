"""Nobody waits beside an ordered apply, so people are told when it does not start."""

import pytest

from apps.accounts.models import Role, User
from apps.approvals import gate
from apps.approvals.services import run_reject
from apps.approvals.starting import Refused, apply_refuse
from apps.core.actor import SERVER_SHELL
from apps.rollouts.applying import batch_start, batch_stop
from apps.stacks.services.variables import variable_set
from tests.support.batches import approved_batch, plan_of, planned_batch, sign
from tests.support.cast import make_user
from tests.support.fleets import depend, make_stacks
from tests.support.notifying import deliver
from tests.support.orders import freeze, in_hours, looked_at, order
from tests.support.runs import approved, claim


@pytest.fixture
def scheduled(cast, stack, mailbox, time_machine):
    run = order(make_user("night", Role.OPERATOR), approved(cast, stack), not_before=in_hours(1))
    deliver()
    mailbox.take()
    time_machine.move_to(in_hours(2))
    return run


def told_of_no_start(mailbox):
    deliver()
    return mailbox.take()["Apply did not start"]


def test_a_refusal_is_told_once_with_its_reason(cast, scheduled, mailbox):
    freeze(cast.prod, ends_at=in_hours(1))
    looked_at(scheduled)
    deliver()
    assert "Year end" in mailbox.letters[0].get_body(["plain"]).get_content()
    assert told_of_no_start(mailbox) == ["night", "requester"]


def test_going_stale_is_told_once(stack, scheduled, mailbox):
    variable_set(actor=SERVER_SHELL, stack=stack, name="size", value="large")
    looked_at(scheduled)
    assert told_of_no_start(mailbox) == ["night", "requester"]


@pytest.mark.parametrize("rule", [gate.CODE, gate.QUORUM])
def test_a_workers_refusal_is_told_once(cast, scheduled, mailbox, rule):
    job = claim(looked_at(scheduled))
    User.objects.filter(pk=cast.approver1.pk).update(is_active=False)
    apply_refuse(job, Refused(rule, "It has changed."))
    looked_at(scheduled)
    assert told_of_no_start(mailbox) == ["night", "requester"]


def told_of_hold(run, mailbox):
    assert looked_at(run).status == "approved"
    deliver()
    return mailbox.take().get("Apply is held", [])


@pytest.mark.parametrize("is_timed", [True, False])
def test_an_order_behind_a_stopped_batch_is_told_once(cast, stack, mailbox, time_machine, is_timed):
    batch, operator = planned_batch(cast, [stack]), cast.requester.actor
    run, terms = plan_of(batch, stack.slug), {"not_before": in_hours(1) if is_timed else None}
    order(make_user("night", Role.OPERATOR), run, apply_when_approved=True, **terms)
    batch_stop(actor=operator, batch=batch_start(actor=operator, batch=batch))
    sign(cast)
    if is_timed:
        assert told_of_hold(run, mailbox) == []
        time_machine.move_to(in_hours(2))
    assert told_of_hold(run, mailbox) == ["night", "requester"]
    assert told_of_hold(run, mailbox) == []
    assert looked_at(run).apply_order.is_pending


def test_waiting_for_its_turn_is_no_news_until_that_cannot_come(cast, stack, mailbox):
    [first] = make_stacks(stack.environment, stack.repository, "first")
    depend(stack, first)
    batch = approved_batch(cast, [first, stack])
    run = order(cast.requester, plan_of(batch, stack.slug), apply_when_approved=True)
    assert told_of_hold(run, mailbox) == []
    run_reject(actor=cast.admin.actor, run=plan_of(batch, "first"), reason="Not now")
    assert told_of_hold(run, mailbox) == ["requester"]
