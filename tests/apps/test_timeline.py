from datetime import date, timedelta
from itertools import pairwise

import pytest

from apps.governance.periods import Period
from apps.governance.report import report_of
from apps.governance.timeline import Timeline
from apps.stacks.models import Stack
from tests.support.big_fleet import roll_up
from tests.support.figures_history import march, planned

MARCH = Period(date(2026, 3, 1), date(2026, 3, 31), "UTC")


def fitted(first, last, zone="UTC", jobs=10):
    return Timeline.fitted(int(first.timestamp()), int(last.timestamp()), zone, jobs=jobs)


@pytest.mark.parametrize(
    ("length", "jobs", "step"),
    [
        (timedelta(0), 1, "10 seconds"),
        (timedelta(minutes=3), 30, "20 seconds"),
        (timedelta(minutes=10), 30, "minute"),
        (timedelta(hours=20), 30, "2 hours"),
        (timedelta(hours=20), 500, "hour"),
        (timedelta(days=6), 500, "day"),
        (timedelta(days=60), 30, "week"),
        (timedelta(days=300), 30, "month"),
    ],
)
def test_the_step_suits_the_data_and_the_slots_hold_all_of_it(length, jobs, step):
    first = march(3, 9, 30, 7)
    timeline = fitted(first, first + length, jobs=jobs)
    assert timeline.step == step
    assert timeline.slots[0].start <= first < timeline.slots[0].end
    assert timeline.slots[-1].start <= first + length < timeline.slots[-1].end
    assert all(one.end == other.start for one, other in pairwise(timeline.slots))


def test_hours_begin_as_the_time_zone_has_them_and_end_with_a_short_day():
    assert fitted(march(3, 1), march(3, 9), "Asia/Kolkata").slots[0].start == march(3, 0, 30)
    # Paris puts its clocks forward on the 29th, which ends at 22:00 UTC.
    assert fitted(march(29, 0), march(29, 21), "Europe/Paris").slots[-1].end == march(29, 22)


def test_only_the_trend_is_fitted_and_only_to_the_chosen_stacks(stack, time_machine):
    time_machine.move_to(march(31), tick=False)
    other = Stack.objects.create(
        slug="other", environment=stack.environment, repository=stack.repository
    )
    planned(other, march(2))
    for minute, took in ((0, 10), (1, 30), (8, 20)):
        planned(stack, march(20, 9, minute), took=took)
    roll_up()
    stacks = Stack.objects.filter(pk=stack.pk)
    plain, close = report_of(stacks, MARCH), report_of(stacks, MARCH, fitted=True)
    assert close.readings["plan_duration_median"].trend == [10, 30, *[None] * 6, 20]
    assert plain.readings["plan_duration_median"].trend == [*[None] * 19, 20, *[None] * 11]
    for name, reading in plain.readings.items():
        assert vars(close.readings[name]) | {"trend": []} == vars(reading) | {"trend": []}


@pytest.mark.parametrize(("checks", "step"), [(2, "minute"), (5, "day")])
def test_automatic_checks_widen_the_range_once_they_are_most_of_the_work(
    stack, time_machine, checks, step
):
    time_machine.move_to(march(31), tick=False)
    for minute in (0, 1, 8):
        planned(stack, march(20, 9, minute))
    for day in range(checks):
        planned(stack, march(21 + day), kind="drift", job={"is_background": True})
    report = report_of(Stack.objects.all(), MARCH, fitted=True)
    assert (report.timeline.step, report.readings["drift_checks"].value) == (step, checks)
