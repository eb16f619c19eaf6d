"""A change that was rejected and is planned again says so wherever it can be approved."""

import re

import pytest

from apps.approvals.rejections import earlier_rejections
from apps.approvals.services import run_reject
from apps.audit.models import Event
from apps.notifications.alerts import alerts_in
from apps.repairs.operations import remove_request
from apps.repairs.services import repair_request
from apps.runs.jobs import job_abandon
from apps.runs.models import Run
from tests.support.api_calls import calling_as
from tests.support.fleets import make_stacks
from tests.support.runs import MARKUP, applying, as_user, change, read, waiting, words
from tests.support.states import state_file, store_state

WHY = "Not before the sale ends"


def resize(to="large", address="aws_instance.web"):
    return change(address, "update", {"size": "small"}, {"size": to})


def reject(cast, run, reason=WHY):
    return run_reject(actor=cast.approver1.actor, run=run, reason=reason)


def rejected_runs(run):
    return [each.decision.run_id for each in earlier_rejections(run)]


def test_the_batch_page_names_the_rejection_and_leaves_that_plan_unticked(cast, repository):
    stacks = make_stacks(cast.prod, repository, "east west north")
    east, *others = (waiting(cast, stack, [resize()]) for stack in stacks)
    reject(cast, east)
    before = read(cast.approver2, f"/runs/{east.pk}/batch/")
    assert f"rejected in another stack. east, run {east.pk}, by approver1: “{WHY}”" in before
    again = waiting(cast, east.stack, [resize()])
    page = as_user(cast.approver2).get(f"/runs/{again.pk}/batch/")
    ticked = re.findall(r'name="signatures" value="(\d+):[^>]* checked', page.text)
    assert set(map(int, ticked)) == {run.pk for run in others}
    assert f"approver1 rejected this change in run {east.pk}" in words(page)
    assert WHY in words(page)
    [group] = calling_as(cast.approver2).ok("GET", f"/runs/{again.pk}/batch")["groups"]
    said = {
        plan["stack"]: [each["reason"] for each in plan["earlier_rejections"]]
        for plan in group["plans"]
    }
    assert said == {"east": [WHY], "west": [], "north": []}


def test_the_runs_page_the_api_and_its_notification_name_it(cast, stack):
    first = reject(cast, waiting(cast, stack), MARKUP)
    again = waiting(cast, stack)
    page = as_user(cast.approver2).get(f"/runs/{again.pk}/")
    assert f"“{MARKUP}”" in words(page)
    assert MARKUP not in page.text
    [said] = calling_as(cast.approver2).ok("GET", f"/runs/{again.pk}")["earlier_rejections"]
    assert (said["run"], said["user"], said["reason"]) == (first.pk, "approver1", MARKUP)
    [news] = alerts_in(Event.objects.filter(action="run.needs_approval").last())
    assert news.facts["Rejected before"] == (
        f"approver1 rejected this change in run {first.pk}: {MARKUP}"
    )


def test_other_plans_in_between_do_not_bury_it(cast, stack):
    first = reject(cast, waiting(cast, stack, [resize()]))
    second = reject(cast, waiting(cast, stack, [resize()]))
    assert rejected_runs(waiting(cast, stack, [resize("medium")])) == []
    unrelated = waiting(cast, stack, [resize(address="aws_instance.db")])
    Run.objects.filter(pk=unrelated.pk).update(status="applied")
    assert rejected_runs(waiting(cast, stack, [resize()])) == [second.pk, first.pk]


@pytest.mark.parametrize(
    ("again", "shown"),
    [
        ("abc", "rejected this change"),
        ("ac", "This plan repeats 1 of that run's 2 changes."),
    ],
)
def test_adding_or_dropping_a_change_does_not_hide_it(cast, stack, again, shown):
    def plan(names):
        return waiting(cast, stack, [resize(address=f"aws_instance.{name}") for name in names])

    reject(cast, plan("ab"))
    assert shown in read(cast.approver2, f"/runs/{plan(again).pk}/")


def test_a_change_that_was_applied_since_is_settled(cast, stack):
    reject(cast, waiting(cast, stack))
    Run.objects.filter(pk=waiting(cast, stack).pk).update(status="applied")
    assert rejected_runs(waiting(cast, stack)) == []


def test_drift_that_two_plans_share_is_no_rejected_change(cast, stack):
    drift = [resize(address="aws_instance.db")]
    reject(cast, waiting(cast, stack, [resize()], drift=drift))
    assert rejected_runs(waiting(cast, stack, [resize("medium")], drift=drift)) == []


def test_a_repair_that_is_asked_for_again_names_it(cast, stack):
    job_abandon(job=applying(cast, stack))
    asking = {"actor": cast.requester.actor, "stack": stack, "reason": "I looked"}
    reject(cast, repair_request(**asking))
    assert WHY in read(cast.approver2, f"/runs/{repair_request(**asking).pk}/")


def test_a_state_operation_that_is_asked_for_again_has_it(cast, stack):
    store_state(waiting(cast, stack), state_file(1))

    def rehearsed(*addresses):
        run = remove_request(
            actor=cast.requester.actor, stack=stack, addresses=addresses, reason="Gone"
        )
        Run.objects.filter(pk=run.pk).update(status="needs_approval", digest="0" * 64)
        return Run.objects.get(pk=run.pk)

    first = reject(cast, rehearsed("a.one", "a.two"))
    assert rejected_runs(rehearsed("a.three")) == []
    assert rejected_runs(rehearsed("a.two", "a.one")) == [first.pk]
