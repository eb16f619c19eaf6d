import json
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL, WORKER
from apps.core.errors import Forbidden, Invalid
from apps.core.schedule import Schedule
from apps.drift.models import Watch
from apps.drift.schedule import MAX_OFFSET, due_checks_request, next_start
from apps.drift.selectors import schedule_for, summary_of
from apps.drift.services import schedule_clear, schedule_set, schedule_switch_off
from apps.runs.jobs import job_end
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import run_cancel
from apps.runs.transitions import run_transition
from apps.stacks.services.stacks import stack_create, stack_set_archived
from tests.support.drifts import CLEAN, DELETED, checked, checking
from tests.support.runs import applying, fail


@pytest.fixture
def hourly(cast, stack, settings):
    settings.AUTOMATIC_CHECKS = True
    schedule_set(actor=cast.admin.actor, scope=cast.prod, cron="0 * * * *", time_zone="UTC")


def sweep():
    """The reasons of the runs that one sweep asks for."""
    due_checks_request()
    asked = list(Run.objects.filter(status="queued"))
    for run in asked:
        run_cancel(actor=SERVER_SHELL, run=run)
    return [run.reason for run in asked]


def miss_days():
    then = timezone.now() - timedelta(days=3)
    Watch.objects.update(due_at=then, overdue_at=then)


def apply(cast, stack):
    job = applying(cast, stack)
    job_end(job, Job.State.SUCCEEDED)
    for status in (Status.VERIFYING, Status.APPLIED):
        run_transition(actor=WORKER, run=job.run, to=status)


@pytest.mark.parametrize(
    ("cron", "spread"), [("0 6 * * *", MAX_OFFSET), ("*/5 * * * *", timedelta(minutes=5))]
)
def test_starts_are_spread_within_the_period_and_keep_their_offset(cron, spread):
    schedule = Schedule(cron, "Asia/Tokyo")
    six_in_tokyo = datetime(2030, 1, 1, 21, tzinfo=UTC)
    starts = {n: next_start(schedule, n, six_in_tokyo) for n in range(1, 21)}
    assert len(set(starts.values())) == 20
    assert spread * 0.9 < max(starts.values()) - six_in_tokyo < spread
    period = schedule.next_after(six_in_tokyo) - six_in_tokyo
    assert all(next_start(schedule, n, start) == start + period for n, start in starts.items())


def test_a_missed_schedule_runs_once_and_is_overdue_until_a_good_check(cast, stack, hourly):
    assert not summary_of(stack).is_overdue
    miss_days()
    assert sweep() == ["Scheduled check"]
    assert Job.objects.get().is_background
    assert summary_of(stack).due_at > timezone.now() - timedelta(minutes=1)
    fail(checking(cast, stack))
    assert summary_of(stack).is_overdue
    checked(cast, stack, CLEAN)
    assert not summary_of(stack).is_overdue


def test_nothing_is_asked_for_when_archived_or_switched_off(stack, hourly, settings):
    miss_days()
    stack_set_archived(actor=SERVER_SHELL, stack=stack, archived=True)
    assert sweep() == []
    stack_set_archived(actor=SERVER_SHELL, stack=stack, archived=False)
    settings.AUTOMATIC_CHECKS = False
    assert sweep() == []


def test_a_stack_follows_its_environment_unless_it_says_otherwise(cast, repository, hourly):
    actor = cast.admin.actor
    stack = stack_create(actor=actor, slug="late", environment=cast.prod, repository=repository)
    sweep()
    assert summary_of(stack).due_at
    schedule_switch_off(actor=actor, stack=stack)
    schedule_set(actor=actor, scope=cast.prod, cron="0 6 * * *", time_zone="UTC")
    assert json.loads(Event.objects.last().details_json) == {
        "cron": {"before": "0 * * * *", "after": "0 6 * * *"}
    }
    assert summary_of(stack).due_at is None
    schedule_set(actor=actor, scope=stack, cron="0 6 * * *", time_zone="Asia/Tokyo")
    assert summary_of(stack).due_at.hour == 21
    schedule_clear(actor=actor, scope=stack)
    assert summary_of(stack).due_at.hour == 6
    schedule_clear(actor=actor, scope=cast.prod)
    assert summary_of(stack).due_at is None


def test_a_bad_schedule_or_role_changes_nothing(cast, stack, hourly):
    for cron, zone in (("hourly", "UTC"), ("61 * * * *", "UTC"), ("0 * * * *", "Mars/Base")):
        with pytest.raises(Invalid):
            schedule_set(actor=cast.admin.actor, scope=stack, cron=cron, time_zone=zone)
    with pytest.raises(Forbidden):
        schedule_switch_off(actor=cast.requester.actor, stack=stack)
    assert schedule_for(stack).environment == cast.prod


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (lambda cast, stack: None, []),
        (lambda cast, stack: checked(cast, stack, CLEAN), []),
        (lambda cast, stack: checked(cast, stack, DELETED), ["Check after an apply"]),
        (lambda cast, stack: fail(checking(cast, stack)), ["Check after an apply"]),
    ],
)
def test_an_apply_is_followed_by_one_check_if_the_stack_was_not_in_sync(
    cast, stack, before, expected
):
    before(cast, stack)
    assert sweep() == []
    apply(cast, stack)
    assert sweep() == expected
    assert sweep() == []
