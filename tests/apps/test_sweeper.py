from datetime import timedelta

import pytest
from django.utils import timezone

from apps.pipelines.scheduler.sweeper import Sweeper
from apps.runs.jobs import job_abandon
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import plan_request
from tests.support.runs import applying, planning, waiting

LEASE = 20


@pytest.fixture
def sweeper(settings):
    settings.LEASE_SECONDS = LEASE
    return Sweeper()


def sweep(sweeper, first, last):
    for second in range(first, last + 1, 5):
        sweeper.sweep(second)


def lease_ends_in(seconds):
    Job.objects.update(lease_expires_at=timezone.now() + timedelta(seconds=seconds))


def state_of(job):
    return Job.objects.get(pk=job.pk).state


def test_a_silent_apply_is_interrupted_and_never_queued_again(cast, stack, sweeper):
    job = applying(cast, stack)
    lease_ends_in(-1)
    sweep(sweeper, 0, LEASE - 5)
    assert state_of(job) == Job.State.RUNNING
    sweep(sweeper, LEASE, 2 * LEASE)
    assert Run.objects.get().status == Status.INTERRUPTED
    assert not Job.objects.filter(state__in=Job.ACTIVE_STATES).exists()


@pytest.mark.parametrize(
    ("renewed_for", "state"), [(3600, Job.State.RUNNING), (-1, Job.State.INTERRUPTED)]
)
def test_after_an_outage_workers_get_one_lease_to_report(cast, stack, sweeper, renewed_for, state):
    job = planning(cast, stack)
    sweep(sweeper, 0, 2 * LEASE)
    lease_ends_in(-500)
    sweep(sweeper, 600, 600 + LEASE - 5)
    assert state_of(job) == Job.State.RUNNING
    lease_ends_in(renewed_for)
    sweeper.sweep(600 + LEASE)
    assert state_of(job) == state


def test_a_heartbeat_that_arrives_during_the_sweep_saves_the_job(cast, stack):
    job = planning(cast, stack)
    lease_ends_in(3600)
    job_abandon(job=job, if_expired_by=timezone.now())
    assert state_of(job) == Job.State.RUNNING


def test_only_the_head_of_a_queue_is_sent_again(
    cast, stack, sweeper, django_capture_on_commit_callbacks
):
    head, _ = (plan_request(actor=cast.requester.actor, stack=stack) for _ in range(2))
    long_ago = timezone.now() - timedelta(hours=1)
    Job.objects.update(sent_at=long_ago)
    with django_capture_on_commit_callbacks() as messages:
        sweeper.sweep(0)
    assert len(messages) == 1
    assert Job.objects.get(sent_at__gt=long_ago).run == head


def test_a_plan_expires_without_anyone_looking_at_it(cast, stack, sweeper):
    waiting(cast, stack)
    Run.objects.update(ready_at=timezone.now() - timedelta(hours=73))
    sweeper.sweep(0)
    assert Run.objects.get().status == Status.STALE


def test_a_chore_that_keeps_failing_stops_no_other(cast, stack, sweeper, monkeypatch, caplog):
    def broken():
        raise ValueError("A damaged schedule")

    monkeypatch.setattr("apps.pipelines.scheduler.sweeper.due_checks_request", broken)
    job = planning(cast, stack)
    lease_ends_in(-1)
    sweep(sweeper, 0, 2 * LEASE)
    assert state_of(job) == Job.State.INTERRUPTED
    assert "A damaged schedule" in caplog.text
