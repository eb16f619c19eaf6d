"""Periods, and rollups that say what the tables say."""

from datetime import date, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.core.actor import WORKER
from apps.core.errors import Invalid
from apps.drift.models import Incident, Note
from apps.governance import rollups
from apps.governance.models import Rollup, ScheduleSample
from apps.governance.periods import Period
from apps.governance.report import report_of
from apps.pipelines.scheduler.sweeper import Sweeper
from apps.runs.jobs import apply_exit_record
from apps.runs.models import Run
from apps.stacks.models import Stack
from tests.support.big_fleet import make_big_fleet, roll_up
from tests.support.figures_history import applied, decided, incident, march, planned, quorum

MARCH = Period(date(2026, 3, 1), date(2026, 3, 31), "UTC")


@pytest.fixture
def clock(time_machine):
    def move_to(moment):
        time_machine.move_to(moment, tick=False)

    move_to(march(20))
    return move_to


def reading(figure_id):
    return report_of(Stack.objects.all(), MARCH).readings[figure_id]


def test_buckets_are_days_weeks_from_monday_or_months():
    def edges(first, last):
        return [(each.first.day, each.last.day) for each in Period(first, last, "UTC").buckets]

    assert edges(date(2026, 2, 28), date(2026, 3, 1)) == [(28, 28), (1, 1)]
    weeks = [(4, 8), (9, 15), (16, 22), (23, 29), (30, 5), (6, 7)]
    assert edges(date(2026, 3, 4), date(2026, 4, 7)) == weeks
    assert edges(date(2024, 1, 31), date(2024, 8, 9))[:3] == [(31, 31), (1, 29), (1, 31)]


def test_the_last_days_end_with_today_in_the_zone(clock):
    clock(march(29, 23))
    period = Period.last_days(2, "Europe/Paris")
    assert (period.first.day, period.last.day, period.previous.first.day) == (29, 30, 27)
    assert period.end - period.start == timedelta(hours=47)


@pytest.mark.parametrize(
    ("first", "last", "zone", "said"),
    [
        (date(2026, 3, 2), date(2026, 3, 1), "UTC", "ends before it starts"),
        (date(2020, 1, 1), date(2026, 3, 1), "UTC", "1 to 731 days"),
        (date.min, date.min, "UTC", "from 2000 to 2099"),
        (date(2026, 3, 1), date(2026, 3, 1), "../Mars", "not a time zone"),
    ],
)
def test_a_bad_period_is_refused_with_its_cause(first, last, zone, said):
    with pytest.raises(Invalid, match=said):
        Period.between(first, last, zone)


def test_what_came_after_the_rollups_is_read_live_and_counted_once(stack, clock):
    planned(stack, march(20, 11))
    roll_up()
    planned(stack, march(20), "failed")
    planned(stack, march(22), "failed")
    clock(march(23))
    assert (reading("plan_success_rate").value, reading("plan_success_rate").sample) == (1 / 3, 3)
    assert report_of(Stack.objects.all(), MARCH).rolled_up_at == march(20)
    roll_up()
    assert reading("plan_success_rate").sample == 3
    assert reading("drift_open").trend[23:] == [None] * 8


def test_a_backfill_is_bounded_and_the_days_left_are_read_live(stack, clock):
    for day in range(1, 20):
        planned(stack, march(day), took=day)
    assert not rollups.rollups_update()
    assert Rollup.objects.count() == rollups.DAYS_PER_SWEEP
    assert reading("plan_duration_median").trend[:20] == [*range(1, 20), None]


def test_days_in_another_format_are_passed_over_and_built_again(stack, clock):
    planned(stack, march(19))
    roll_up()
    Rollup.objects.update(format=0, content=b"something else")
    assert reading("plan_success_rate").sample == 1
    roll_up()
    assert not Rollup.objects.filter(format=0).exists()


def test_late_changes_rebuild_their_days_and_no_others(cast, stack, clock):
    run = quorum(planned(stack, march(3), status="approved", ended_at=None), march(4), cast.admin)
    drifted = incident(stack, march(6))
    lost = applied(stack, march(18), "interrupted", job={"exit_code": None})
    applied(stack, march(19))
    roll_up()
    assert [reading(each).value for each in ("rejection_rate", "recovery_median")] == [0, 86400]

    clock(march(20, 13))
    decided(run, cast.approver1, march(20, 13), approves=False)
    Run.objects.filter(pk=run.pk).update(status="rejected", ended_at=march(20, 13))
    Incident.objects.update(triage="keep")
    Note.objects.create(incident=drifted, triage="keep")
    apply_exit_record(actor=WORKER, job=lost.jobs.last(), exit_code=0)
    clock(march(20, 14))
    roll_up()

    rebuilt = Rollup.objects.filter(built_at=march(20, 14)).order_by("day")
    assert [each.day.day for each in rebuilt] == [4, 6, 18, 19, 20]
    ids = ("rejection_rate", "apply_success_rate", "recovery_median")
    assert [reading(each).value for each in ids] == [1, 1, None]
    assert report_of(Stack.objects.all(), MARCH).triage == [("keep", "Keep it", 1)]


def test_the_sweep_rolls_up_once_there_is_enough_to_roll_up(stack, clock, monkeypatch):
    monkeypatch.setattr(rollups, "WORTHWHILE_FROM_JOBS", 2)
    sweeper = Sweeper()
    planned(stack, march(11))
    sweeper.sweep(0)
    assert (Rollup.objects.count(), ScheduleSample.objects.count()) == (0, 1)
    planned(stack, march(12))
    for second in (60, 61):
        sweeper.sweep(second)
    assert Rollup.objects.count() == 10


def test_a_fleet_reads_the_same_rolled_up_as_live_in_no_more_queries(cast, stack, time_machine):
    def counted():
        with CaptureQueriesContext(connection) as queries:
            return report_of(Stack.objects.all(), period), len(queries)

    time_machine.move_to(timezone.now(), tick=False)
    period = Period.last_days(90, "Australia/Lord_Howe")
    _, queries = counted()
    make_big_fleet(cast, stacks=20, runs=1500, waiting_runs=2)
    time_machine.shift(1)  # A rollup holds what happened before its moment, not at it.
    live, live_queries = counted()
    roll_up()
    rolled, rolled_queries = counted()
    assert rolled_queries < live_queries == queries
    assert (live.rolled_up_at, live.readings["plan_success_rate"].sample > 100) == (None, True)
    for part in ("readings", "rules", "triage", "approvers", "stacks", "attention"):
        assert getattr(live, part) == getattr(rolled, part)
