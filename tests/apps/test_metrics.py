from datetime import timedelta

from django.utils import timezone

from apps.core.actor import SERVER_SHELL, WORKER
from apps.governance.metrics import Rate, stack_metrics
from apps.runs.jobs import apply_exit_record, job_abandon
from apps.runs.models import Run
from apps.stacks.services.stacks import stack_create
from apps.states.locks import lock_acquire, lock_release
from tests.support.runs import applying, change, planning, waiting


def past_job(stack, phase, state, *, kind="plan", **columns):
    run = Run.objects.create(stack=stack, kind=kind, requester_is_person=True, required_approvals=2)
    return run.jobs.create(stack=stack, phase=phase, state=state, **columns)


def test_without_data_a_rate_is_unknown_rather_than_zero(cast, stack):
    other = stack_create(
        actor=SERVER_SHELL, slug="other", environment=cast.dev, repository=stack.repository
    )
    past_job(other, "plan", "succeeded")
    past_job(stack, "plan", "canceled")
    metrics = stack_metrics(stack)
    assert (metrics.plans.value, metrics.applies.value) == (None, None)


def test_the_plan_rate_leaves_out_previews_cancels_and_unfinished_plans(stack):
    for state in ("succeeded", "succeeded", "succeeded", "failed", "interrupted"):
        past_job(stack, "plan", state)
    for state in ("canceled", "queued", "running"):
        past_job(stack, "plan", state)
    past_job(stack, "plan", "failed", kind="preview")
    assert stack_metrics(stack).plans.value == 3 / 5


def test_the_apply_rate_leaves_out_repairs_cancels_and_applies_that_never_started(stack):
    started = {"apply_started_at": timezone.now()}
    for state in ("succeeded", "failed", "failed", "interrupted", "canceled"):
        past_job(stack, "apply", state, **started)
    past_job(stack, "apply", "succeeded", kind="repair", **started)
    for state in ("refused", "interrupted"):
        past_job(stack, "apply", state)
    assert stack_metrics(stack).applies == Rate(succeeded=1, total=4)


def test_a_replace_counts_once_it_is_applied(cast, stack):
    replaces = [change(f"terraform_data.{name}", "replace") for name in "ab"]
    waiting(cast, stack, replaces)
    job = applying(cast, stack)
    Run.objects.filter(pk=job.run_id).update(summary={"replace": 2})
    assert stack_metrics(stack).replaces_applied == 0
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    assert stack_metrics(stack).replaces_applied == 2


def test_a_lock_wait_runs_from_the_first_refusal_to_the_acquisition(cast, stack, monkeypatch):
    holder = applying(cast, stack)
    lock_acquire(job=holder, lock_id="held")
    job_abandon(job=holder)
    job, start = planning(cast, stack), timezone.now()

    def gets_lock_at(second):
        monkeypatch.setattr(timezone, "now", lambda: start + timedelta(seconds=second))
        return lock_acquire(job=job, lock_id="wanted") is None

    assert [gets_lock_at(10), gets_lock_at(13)] == [False, False]
    assert stack_metrics(stack).lock_wait_seconds == 3
    lock_release(job=holder, lock_id="held")
    assert [gets_lock_at(17), gets_lock_at(30)] == [True, True]
    metrics = stack_metrics(stack)
    assert (metrics.lock_wait_seconds, metrics.lock_waits) == (7, 1)
    assert not metrics.lock_wait_is_estimate


def test_lock_waits_add_up_and_one_estimate_marks_the_sum(stack):
    past_job(stack, "plan", "succeeded")
    past_job(stack, "plan", "succeeded", lock_wait_seconds=2.5, lock_wait_is_estimate=True)
    past_job(stack, "plan", "failed", lock_wait_seconds=60, lock_timed_out=True)
    metrics = stack_metrics(stack)
    assert (metrics.lock_wait_seconds, metrics.longest_lock_wait_seconds) == (62.5, 60)
    assert (metrics.lock_waits, metrics.lock_timeouts) == (2, 1)
    assert metrics.lock_wait_is_estimate
