from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.core.actor import SERVER_SHELL
from apps.doctor.models import Appointment
from apps.doctor.schedule import due_examinations_request
from apps.runs.models import Job, Run
from apps.runs.services import run_cancel
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_set_archived


@pytest.fixture(autouse=True)
def automatic_checks(settings):
    settings.AUTOMATIC_CHECKS = True


def sweep():
    """The reasons of the runs that one sweep asks for."""
    due_examinations_request()
    asked = list(Run.objects.filter(status="queued"))
    for run in asked:
        run_cancel(actor=SERVER_SHELL, run=run)
    return [run.reason for run in asked]


def test_a_new_stack_is_examined_once_in_the_background(stack):
    assert sweep() == ["First health check"]
    assert Job.objects.get(run__kind="doctor").is_background
    assert sweep() == []


def test_missed_days_are_made_up_for_once_and_the_time_of_day_is_kept(stack):
    sweep()
    due_at = Appointment.objects.get().due_at
    Appointment.objects.update(due_at=due_at - timedelta(days=5))
    assert sweep() == ["Daily health check"]
    assert sweep() == []
    moved = (Appointment.objects.get().due_at - due_at).total_seconds()
    assert round(moved) % (24 * 3600) == 0


def test_an_archived_stack_is_left_alone_until_it_is_restored(stack):
    stack_set_archived(actor=SERVER_SHELL, stack=stack, archived=True)
    assert sweep() == []
    stack_set_archived(actor=SERVER_SHELL, stack=stack, archived=False)
    assert sweep() == ["First health check"]
    Appointment.objects.update(due_at=timezone.now())
    stack_set_archived(actor=SERVER_SHELL, stack=stack, archived=True)
    assert sweep() == []


def test_the_setting_switches_automatic_checks_off(stack, settings):
    settings.AUTOMATIC_CHECKS = False
    assert sweep() == []


def test_stacks_added_together_are_spread_over_the_day(cast, repository, django_assert_num_queries):
    Stack.objects.bulk_create(
        Stack(slug=f"s{n}", environment=cast.dev, repository=repository) for n in range(24)
    )
    for _ in range(2):
        due_examinations_request()
    times = Appointment.objects.values_list("due_at", flat=True)
    assert len(times) == 24
    assert max(Counter(time.hour for time in times).values()) <= 2
    assert max(times) < timezone.now() + timedelta(hours=25)
    with django_assert_num_queries(2):
        due_examinations_request()
