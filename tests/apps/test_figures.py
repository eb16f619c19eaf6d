"""Each figure against a small history: read live, from rollups, and as one stack's own."""

from datetime import date, timedelta

import pytest

from apps.drift.models import Watch
from apps.governance.catalogue import FIGURES, figure_get
from apps.governance.metrics import stack_metrics
from apps.governance.periods import Period
from apps.governance.punctuality import punctuality_sample
from apps.governance.report import incidents_behind, report_of, runs_behind, stack_report
from apps.policies.models import Exemption
from apps.policies.policy import policy_of
from apps.runs.models import Job
from apps.stacks.models import Stack
from iacportal.tf.policy.findings import Finding
from tests.support.big_fleet import roll_up
from tests.support.figures_history import (
    applied,
    dated,
    decided,
    incident,
    march,
    planned,
    quorum,
    reviewed,
    seconds,
    snapshot,
)

# Paris puts its clocks forward on the 29th: from the 22nd at 23:00 UTC to the 29th at 22:00.
WEEK = Period(date(2026, 3, 23), date(2026, 3, 29), "Europe/Paris")
HOUR, DAY = 3600, 86400


@pytest.fixture(autouse=True)
def _now(time_machine):
    time_machine.move_to(march(31), tick=False)


def add_stack(like, slug, **fields):
    return Stack.objects.create(
        slug=slug, environment=like.environment, repository=like.repository, **fields
    )


def read(stack, period=WEEK):
    """The stack's report, which must be the same in all three ways of making it."""
    stacks = Stack.objects.filter(pk=stack.pk)
    own, live = stack_report(stack, period), report_of(stacks, period)
    roll_up()
    rolled = report_of(stacks, period)
    for part in ("readings", "rules", "triage", "approvers", "stacks", "attention"):
        assert getattr(own, part) == getattr(live, part) == getattr(rolled, part)
    return rolled


def values(report, *ids):
    return [report.readings[each].value for each in ids]


def behind(figure_id):
    figure = figure_get(figure_id)
    select = runs_behind if figure.behind == "runs" else incidents_behind
    return set(select(figure, Stack.objects.filter(slug="web"), WEEK))


def test_without_data_of_its_own_no_figure_has_a_value_or_anything_behind_it(cast, stack):
    other = add_stack(stack, "other")
    quorum(applied(other, march(24), is_emergency=True), march(24, 11), cast.approver1)
    incident(other, march(24))
    report = read(stack)
    for figure in FIGURES:
        reading = report.readings[figure.id]
        assert (reading.value, reading.previous, reading.sample) == (None, None, 0), figure.id
        assert reading.trend == [None] * 7
        assert behind(figure.id) == set()
    assert [report.rules, report.triage, report.approvers, report.attention] == [[]] * 4
    assert report_of(Stack.objects.none(), WEEK).stacks == []


def test_the_plan_rate_leaves_out_previews_checks_and_cancels(stack):
    states = ("succeeded", "succeeded", "succeeded", "failed", "interrupted")
    counted = {planned(stack, march(24), state) for state in states}
    canceled = planned(stack, march(24), "canceled")
    preview = planned(stack, march(24), "failed", kind="preview")
    check = planned(stack, march(24), "failed", kind="drift")
    planned(stack, march(24), "failed", kind="doctor")
    report = read(stack)
    assert values(report, "plan_success_rate") == [3 / 5] == [stack_metrics(stack).plans.value]
    assert values(report, "canceled", "previews", "drift_checks", "lock_timeouts") == [1, 1, 1, 0]
    assert (report.readings["plan_success_rate"].sample, behind("plan_success_rate")) == (
        5,
        counted,
    )
    apart = [behind(each) for each in ("canceled", "previews", "drift_checks")]
    assert apart == [{canceled}, {preview}, {check}]


def test_the_apply_rate_counts_refusals_and_failed_verifications_apart(stack):
    unsettled = applied(stack, march(24), verdict="failed")
    counted = {applied(stack, march(25), each) for each in ("succeeded", "failed", "interrupted")}
    refused = applied(stack, march(26), "refused")
    applied(stack, march(26), "canceled")
    applied(stack, march(26), kind="state")
    report = read(stack)
    assert values(report, "apply_success_rate") == [2 / 4] == [stack_metrics(stack).applies.value]
    assert values(report, "failed_verifications", "gate_refusals") == [1, 1]
    assert behind("apply_success_rate") == {unsettled, *counted}
    assert (behind("failed_verifications"), behind("gate_refusals")) == ({unsettled}, {refused})


@pytest.mark.parametrize(
    ("zone", "start", "end"),
    [
        ("Europe/Paris", march(22, 23), march(29, 22)),
        ("America/Los_Angeles", march(23, 7), march(30, 7)),
        ("Asia/Kathmandu", march(22, 18, 15), march(29, 18, 15)),
    ],
)
def test_a_period_runs_from_midnight_to_midnight_in_its_zone(stack, zone, start, end):
    instant = timedelta(microseconds=1)
    planned(stack, start - instant, "failed")
    inside = {planned(stack, start), planned(stack, end - instant, "failed")}
    planned(stack, end, "failed")
    period = Period(WEEK.first, WEEK.last, zone)
    rate = read(stack, period).readings["plan_success_rate"]
    assert (rate.value, rate.previous, rate.is_better) == (1 / 2, 0, True)
    assert rate.trend == [1, None, None, None, None, None, 0]
    assert set(runs_behind(rate.figure, Stack.objects.all(), period)) == inside


def test_durations_have_a_median_and_a_nearest_rank_percentile(stack):
    for took in range(1, 21):
        planned(
            stack, march(24), "failed" if took == 3 else "succeeded", took=took, queued=2 * took
        )
    planned(stack, march(24), kind="drift", queued=900, job={"is_background": True})
    report = read(stack)
    assert values(report, "plan_duration_median", "plan_duration_p95") == [10.5, 19]
    assert values(report, "queue_wait_median", "queue_wait_p95") == [21, 38]


def test_apply_time_and_lead_time_belong_to_the_period_of_the_apply(stack):
    for took, lead in ((30, 5 * DAY), (50, 1000), (400, 2000)):
        applied(stack, march(24), took=took, lead=lead)
    applied(stack, march(24), "interrupted", took=9000, lead=9999)
    report = read(stack)
    assert values(report, "apply_duration_median", "apply_duration_p95") == [50, 400]
    assert values(report, "lead_time_median", "lead_time_p95") == [2000, 5 * DAY]
    assert report.stacks[0].lead_time_median == 2000


@pytest.mark.parametrize("own_backend", [False, True])
def test_lock_waits_add_up_and_one_estimate_marks_them(stack, own_backend):
    planned(stack, march(24))
    waited = {"lock_wait_seconds": 2.5, "lock_wait_is_estimate": own_backend}
    short = planned(stack, march(24), job=waited)
    gave_up = {"lock_wait_seconds": 60, "lock_timed_out": True}
    long = planned(stack, march(25), "failed", job=gave_up)
    report = read(stack)
    ids = ("lock_wait_total", "lock_wait_median", "lock_wait_p95")
    assert values(report, *ids, "lock_timeouts") == [62.5, 31.25, 60, 1]
    assert stack_metrics(stack).lock_wait_seconds == 62.5
    estimates = {name for name, reading in report.readings.items() if reading.is_estimate}
    assert estimates == (set(ids) if own_backend else set())
    assert (behind("lock_wait_total"), behind("lock_timeouts")) == ({short, long}, {long})


def test_a_partial_apply_counts_what_it_finished(stack):
    planned(stack, march(24), summary={"replace": 4, "delete": 8})
    planned(stack, march(24), summary={"replace": 50, "delete": 50}, kind="preview")
    whole = applied(
        stack, march(25), summary={"replace": 1, "delete": 2}, job={"replaces_applied": 1}
    )
    steps = [("delete", "done"), ("delete", "failed"), ("create", "done"), ("replace", "done")]
    progress = [{"action": action, "status": status} for action, status in steps]
    job = {"progress": progress, "replaces_applied": 1}
    partial = applied(stack, march(26), "failed", summary={"replace": 2, "delete": 3}, job=job)
    applied(stack, march(26), "failed", summary={"delete": 1}, job={"progress": progress[1:2]})
    report = read(stack)
    assert values(report, "replaces_planned", "destroys_planned") == [4 + 1 + 2, 8 + 2 + 3 + 1]
    assert values(report, "replaces_applied", "destroys_applied") == [1 + 1, 2 + 1]
    assert behind("destroys_applied") == behind("replaces_applied") == {whole, partial}
    assert (report.stacks[0].replaces_applied, report.stacks[0].destroys_applied) == (2, 3)


def test_incidents_are_open_at_a_moment_and_are_manual_changes_when_first_seen(stack):
    planned(stack, march(10), kind="drift")
    old = incident(stack, march(1, 22))
    across = incident(stack, march(20), closed=march(24))
    brief = incident(stack, march(25), closed=march(27), triage="revert")
    closed_later = incident(stack, march(27, 22), closed=march(30), triage="revert")
    untriaged = incident(stack, march(28, 22))
    incident(stack, march(30))
    report = read(stack)
    still_open = report.readings["drift_open"]
    assert (still_open.value, still_open.previous) == (3, 2)
    assert still_open.trend == [2, 1, 2, 2, 2, 3, 3]
    assert values(report, "drift_age_median", "drift_resolve_median") == [2 * DAY, 3 * DAY]
    assert behind("drift_open") == {old, closed_later, untriaged}
    assert behind("drift_resolve_median") == {across, brief}
    assert behind("manual_changes") == {brief, closed_later, untriaged}
    assert report.triage == [("revert", "Revert it", 2), ("", "Not triaged", 1)]
    (reason,) = report.attention[0].reasons
    assert reason.text == "3 drift incidents are open, the oldest first seen 29 days ago."


def test_a_clean_check_makes_no_drift_a_zero(stack):
    planned(stack, march(24), kind="drift")
    report = read(stack)
    assert values(report, "drift_open", "manual_changes", "drift_age_median") == [0, 0, None]


def test_the_share_checked_on_schedule_is_remembered_for_each_day(stack, time_machine):
    def watched(slug, checked_at, overdue_at, **fields):
        made = add_stack(stack, slug, **fields)
        Watch.objects.create(stack=made, checked_at=checked_at, overdue_at=overdue_at)

    far = march(31) + timedelta(days=9)
    watched("punctual", march(20), far)
    watched("late", march(20), march(27))
    watched("new", None, far)
    watched("gone", march(1), march(2), archived_at=march(3))
    for day in (24, 28):
        time_machine.move_to(march(day, 23, 59), tick=False)
        punctuality_sample()
    time_machine.move_to(march(29), tick=False)
    report = report_of(Stack.objects.all(), Period(WEEK.first, WEEK.last, "UTC"))
    share = report.readings["checked_on_schedule"]
    assert (share.value, share.sample, share.previous) == (1 / 3, 3, None)
    assert share.trend == [None, 2 / 3, None, None, None, 1 / 3, 1 / 3]
    assert [each.slug for each in report.attention] == ["late"]


def test_only_a_state_that_a_run_found_changed_was_written_outside(stack):
    snapshot(planned(stack, march(23)), march(23), serial=1)
    snapshot(applied(stack, march(24)), march(24), serial=2)
    found = snapshot(planned(stack, march(25)), march(25), serial=5)
    assert values(read(stack), "outside_state_writes") == [1]
    assert behind("outside_state_writes") == {found}


def test_the_state_of_an_apply_that_was_never_read_back_was_not_written_outside(stack):
    snapshot(planned(stack, march(22)), march(22), serial=1)
    applied(stack, march(23))
    Job.objects.filter(phase="apply").update(exit_code=0)
    snapshot(planned(stack, march(24)), march(24), serial=2)
    found = snapshot(planned(stack, march(25)), march(25), serial=3)
    assert behind("outside_state_writes") == {found}


def test_policy_counts_each_rule_once_for_a_run(cast, stack):
    def finds(run, *findings):
        for rule, level, message in findings:
            run.findings.create(rule=rule, level=level, message=message)
        return run

    block, review = ("public", "block", ""), ("destroy", "review", "")
    blocked = finds(planned(stack, march(24), status="blocked"), block, block, review)
    finds(planned(stack, march(24), kind="preview"), block)
    accepted = finds(applied(stack, march(25)), review, review, ("old", "notice", ""))
    quorum(accepted, march(25, 11, 55), cast.approver1, cast.approver2)
    exemption = Exemption.objects.create(
        stack=stack, rule="public", address_pattern="*", expires_at=march(31, 13)
    )
    dated(exemption, created_at=march(25))
    waived = policy_of(stack)._adjusted(Finding("public", "block", "a.b", "It is open."))
    exempted = finds(planned(stack, march(26)), (waived.rule, waived.level, waived.message))
    report = read(stack)
    ids = ("policy_blocks", "policy_acknowledged", "policy_exempted")
    assert values(report, *ids) == [1, 1, 1]
    assert [behind(each) for each in ids] == [{blocked}, {accepted}, {exempted}]
    assert report.rules == [("public", 1, 0, 1, 1), ("destroy", 0, 1, 0, 0)]


def test_recovery_runs_from_the_first_failure_even_before_the_period(stack):
    applied(stack, march(1))
    applied(stack, march(10), "failed")
    applied(add_stack(stack, "other"), march(11))
    applied(stack, march(21), "interrupted")
    first = applied(stack, march(24))
    applied(stack, march(25), verdict="verified")
    applied(stack, march(26, 10), verdict="failed")
    applied(stack, march(26, 11), "canceled")
    second = applied(stack, march(26, 14))
    broken = applied(stack, march(28), "failed")
    report = read(stack)
    assert values(report, "recovery_median", "recovery_p95") == [
        (14 * DAY + 4 * HOUR) / 2,
        14 * DAY,
    ]
    assert report.readings["recovery_median"].previous is None
    assert behind("recovery_median") == {first, second}
    text = "An apply failed 3 days ago, and no good apply has followed."
    assert report.attention == [("web", "prod", [(text, "apply_success_rate", broken.pk)])]


def test_an_emergency_awaits_review_until_it_has_one(cast, stack):
    forgotten = applied(stack, march(2), is_emergency=True)
    prompt = applied(stack, march(24), is_emergency=True)
    reviewed(prompt, cast.approver2, march(26))
    slow = applied(stack, march(28), is_emergency=True)
    reviewed(slow, cast.approver2, march(30))
    applied(stack, march(28), "refused", is_emergency=True)
    report = read(stack)
    assert values(report, "emergencies", "emergencies_unreviewed") == [2, 2]
    assert report.readings["emergencies_unreviewed"].trend == [1, 2, 2, 1, 1, 2, 2]
    assert behind("emergencies") == {prompt, slow}
    assert behind("emergencies_unreviewed") == {forgotten, slow}
    assert [reason.run_id for reason in report.attention[0].reasons] == [forgotten.pk]


def test_the_health_of_the_control(cast, stack):
    one, two, three = cast.approver1, cast.approver2, cast.admin
    ready = march(24)

    def ended(status):
        return planned(stack, ready, status=status, ended_at=march(27))

    twice = ended("applied")
    decided(twice, three, ready, withdrawn_at=ready + seconds(5))
    quorum(twice, ready + seconds(100), one, two)
    quorum(twice, march(26))
    stale = quorum(ended("stale"), ready + seconds(200), one)
    regretted = quorum(ended("rejected"), ready + seconds(900), one)
    decided(regretted, two, march(27), approves=False)
    last = quorum(ended("discarded"), ready + seconds(400), two)
    rejected = ended("rejected")
    decided(rejected, two, march(27), approves=False)
    half_approved = ended("stale")
    decided(half_approved, three, ready)
    ended("stale")
    report = read(stack)
    assert values(report, "approval_wait_median", "approval_wait_p95") == [300, 900]
    ids = ("rejection_rate", "stale_approvals", "top_approver_share")
    assert values(report, *ids) == [2 / 5, 2, 3 / 4]
    assert behind("rejection_rate") == {twice, stale, regretted, last, rejected}
    assert behind("stale_approvals") == {stale, half_approved}
    assert report.approvers == [("approver1", 3, 3 / 4, 0), ("approver2", 2, 2 / 4, 2)]


def test_each_stack_has_a_row_and_the_gravest_trouble_comes_first(stack):
    flaky, idle = add_stack(stack, "flaky"), add_stack(stack, "idle")
    for state in ("failed", "failed", "interrupted", "succeeded"):
        planned(flaky, march(24), state)
    applied(stack, march(24), lead=100)
    applied(stack, march(25), lead=300, verdict="failed")
    applied(add_stack(stack, "archived", archived_at=march(30)), march(24), "failed")
    report = report_of(Stack.objects.all(), WEEK)
    rows = {row.slug: row for row in report.stacks}
    assert rows["web"][3:8] == (2, 1, 2, 1, 200)
    assert rows["flaky"][3:8] == (4, 1 / 4, 0, None, None)
    assert rows[idle.slug][3:] == (0, None, 0, None, None, None, False, *[None] * 6)
    assert [(each.slug, each.reasons[0].text) for each in report.attention] == [
        ("web", "An apply failed its verification 6 days ago, and no good apply has followed."),
        ("flaky", "3 of its 4 plans in this period did not succeed."),
    ]
