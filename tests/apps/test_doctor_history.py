"""A finding about the past lasts as long as its cause, and no longer."""

import pytest

from apps.approvals.services import apply_request, run_approve
from apps.core.actor import PORTAL, WORKER
from apps.doctor import records
from apps.doctor.services import report_store
from apps.drift.models import CheckResult
from apps.governance.scope import unrecovered_failures
from apps.pipelines.scheduler.health import health_follow
from apps.repairs.performing import operation_perform
from apps.repairs.services import repair_request
from apps.runs.checks import check_finish, check_request
from apps.runs.jobs import job_abandon, job_end
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.transitions import run_transition
from apps.stacks.models import Stack
from apps.verification.probes import probe_save
from iacportal.tf.doctor.report import Check, Inventory, Report
from tests.support.runs import applying, claim, fail, planning, waiting


def failed_apply(cast, stack):
    job = applying(cast, stack)
    job.set(exit_code=1)
    return fail(job)


def clean_plan(cast, stack, **options):
    job = planning(cast, stack, **options)
    job_end(job, Job.State.SUCCEEDED)
    run_transition(actor=WORKER, run=job.run, to=Status.NO_CHANGES)
    return job.run


def drift_check(stack, outcome):
    counts = dict.fromkeys(("drifted", "quieted", "informational", "unapplied"), 0)
    job = claim(check_request(actor=PORTAL, stack=stack, kind=Run.Kind.DRIFT))
    check_finish(job, lambda run: CheckResult.objects.create(run=run, outcome=outcome, **counts))


def examined(stack, **statuses):
    checks = [
        Check(f"history.{n.replace('_', '-')}", "history", n, s, "") for n, s in statuses.items()
    ]
    job = claim(check_request(actor=PORTAL, stack=stack, kind=Run.Kind.DOCTOR))
    check_finish(
        job, lambda run: report_store(run, report=Report(checks, Inventory()), backend=None)
    )


def needs_attention():
    return bool(unrecovered_failures(Stack.objects.all()))


def test_only_a_later_clean_plan_of_everything_settles_a_failed_apply(cast, stack):
    clean_plan(cast, stack)
    failed_apply(cast, stack)
    waiting(cast, stack)
    clean_plan(cast, stack, mode="refresh_only")
    clean_plan(cast, stack, mode="destroy")
    clean_plan(cast, stack, emergency=True, reason="Now", targets=["a.b"])
    drift_check(stack, "unapplied")
    assert records.last_apply(stack).outcome == "failed"
    assert needs_attention()
    clean = clean_plan(cast, stack)
    assert not needs_attention()
    found = records.last_apply(stack)
    assert (found.outcome, found.diagnostics) == ("ok", [])
    assert f"Run {clean.pk} has since found nothing" in found.summary
    failed_apply(cast, stack)
    assert records.last_apply(stack).outcome == "failed"


@pytest.mark.parametrize("outcome", ["in_sync", "informational"])
def test_a_drift_check_in_sync_settles_a_failed_plan_and_a_failed_apply(cast, stack, outcome):
    failed_apply(cast, stack)
    fail(planning(cast, stack))
    assert records.last_plan(stack).outcome == "failed"
    drift_check(stack, outcome)
    assert (records.last_plan(stack).outcome, records.last_apply(stack).outcome) == ("ok", "ok")


def test_an_apply_that_died_takes_its_repair_and_then_a_clean_plan(cast, stack):
    job_abandon(job=applying(cast, stack))
    clean_plan(cast, stack)
    found = records.last_apply(stack)
    assert (found.outcome, "Ask for the repair" in found.fix) == ("failed", True)
    assert needs_attention()

    run = repair_request(actor=cast.requester.actor, stack=stack, reason="Checked")
    for approver in (cast.approver1, cast.approver2):
        run = run_approve(actor=approver.actor, run=run, digest=run.digest)
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    assert operation_perform(job, job.run.state_operation)
    job_end(job, Job.State.SUCCEEDED)
    found = records.last_apply(stack)
    assert (found.outcome, "repair" in found.fix) == ("failed", False)
    assert needs_attention()
    clean_plan(cast, stack)
    assert not needs_attention()
    assert records.last_apply(stack).outcome == "ok"


@pytest.mark.parametrize("is_automatic", [True, False])
def test_the_doctor_looks_again_once_a_finding_is_settled(cast, stack, settings, is_automatic):
    settings.AUTOMATIC_CHECKS = is_automatic
    queued = stack.runs.filter(kind=Run.Kind.DOCTOR, status=Status.QUEUED)
    failed_apply(cast, stack)
    examined(stack, last_apply="fail")
    waiting(cast, stack)
    health_follow()
    assert not queued.exists()
    clean_plan(cast, stack)
    health_follow()
    assert queued.count() == is_automatic
    # Even a report that still finds it does not ask for another.
    examined(stack, last_apply="fail")
    health_follow()
    assert not queued.exists()


def test_the_doctor_looks_again_when_a_pass_is_no_longer_backed_by_a_result(cast, stack, settings):
    settings.AUTOMATIC_CHECKS = True
    examined(stack, probes="pass")
    probe_save(
        actor=cast.admin.actor, stack=stack, values={"name": "New", "target": "http://a.test"}
    )
    health_follow()
    assert stack.runs.filter(kind=Run.Kind.DOCTOR, status=Status.QUEUED).count() == 1
