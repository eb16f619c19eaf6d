"""A diagnosis gives steps that this run, and this stack, allow."""

import pytest

from apps.approvals import gate
from apps.approvals.services import apply_request
from apps.approvals.starting import Refused, apply_refuse
from apps.backups.voiding import work_void
from apps.console.runs.diagnosis import diagnosis_of
from apps.core.actor import SERVER_SHELL
from apps.pipelines.errors import JobFailed
from apps.pipelines.worker.endings import end_failed
from apps.repairs.services import repair_request
from apps.runs.jobs import job_abandon
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.transitions import run_transition
from apps.stacks.services.stacks import stack_set_archived
from tests.support.drifts import checking
from tests.support.runs import applying, approved, as_user, claim, fail, planning, read, waiting

NO_BRANCH = "https://git.test/a has no branch, tag or commit 'gone'. Check the name, or push it."
NO_ROLE = "The portal's token could not assume arn:aws:iam::1:role/a. AWS answered AccessDenied."


def diagnosed(run):
    return diagnosis_of(Run.objects.get(pk=run.pk))


def test_a_plan_of_an_archived_stack_says_who_can_restore_it(cast, stack):
    run = approved(cast, stack)
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    stack_set_archived(actor=cast.admin.actor, stack=stack, archived=True)
    failure = gate.decisive_failure(gate.database_checks(Run.objects.get(pk=run.pk)))
    apply_refuse(job, Refused(failure.rule, failure.problem))
    assert diagnosed(run).cause == "stack_archived"
    assert "First have its administrator restore it" in read(cast.viewer, f"/runs/{run.pk}/")

    stack_set_archived(actor=cast.admin.actor, stack=stack, archived=False)
    assert diagnosed(run).steps == ["Plan again."]


@pytest.mark.parametrize(("ref", "page"), [("", "settings"), ("gone", "plan")])
def test_a_missing_branch_leads_to_where_it_was_named(cast, stack, ref, page):
    run = fail(planning(cast, stack, ref=ref), NO_BRANCH)
    diagnosis = diagnosed(run)
    assert diagnosis.cause == "ref_missing"
    assert "credential" not in " ".join(diagnosis.steps)
    html = as_user(cast.requester).get(f"/runs/{run.pk}/").text
    assert f'<p><a href="/stacks/{stack.slug}/{page}/">' in html


def test_a_failed_check_is_started_again_and_not_planned(cast, stack):
    run = fail(checking(cast, stack), "The backend does not hold the state that it should.")
    assert diagnosed(run).cause == "backend_unreachable"
    assert "Open the Drift tab" in read(cast.requester, f"/runs/{run.pk}/")
    assert diagnosed(fail(checking(cast, stack), NO_BRANCH)).steps[-1] == (
        "Start the drift check again."
    )


def test_a_stale_repair_is_asked_for_again(cast, stack):
    job_abandon(job=applying(cast, stack))
    run = repair_request(actor=cast.requester.actor, stack=stack, reason="I looked")
    note = "It is older than the 72 h that prod allows. Plan again."
    run_transition(actor=SERVER_SHELL, run=run, to=Status.STALE, note=note)
    found = diagnosed(run)
    assert found.steps == ["Ask for the repair again. Approvals do not carry over."]
    assert "plan" not in f"{found.title} {found.explanation} {found.evidence}".lower()


def test_an_apply_that_did_not_start_needs_no_new_plan(cast, stack):
    run = approved(cast, stack)
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    end_failed(job, JobFailed(NO_ROLE))
    assert diagnosed(run).cause == "cloud_identity"
    assert diagnosed(run).steps[-1].startswith("Try again from this page")


@pytest.mark.parametrize("start", [waiting, lambda *args: applying(*args).run])
def test_a_run_that_a_restore_ended_says_so(cast, stack, start):
    run = start(cast, stack)
    work_void(actor=SERVER_SHELL, source="backup.zip", details={})
    assert diagnosed(run).cause == "portal_restored"


@pytest.mark.parametrize(
    ("address", "advice"),
    [
        ("s3://bucket/key", "ask for a force-unlock"),
        ("pg://db/states", "end its connection"),
        ("cloud (workspace blue)", "unlock the workspace at the service"),
    ],
)
def test_a_force_unlock_is_advised_only_where_it_can_work(cast, stack, address, advice):
    job = planning(cast, stack)
    job.run.state_address = address
    said = {"summary": "Error acquiring the state lock", "detail": "already locked"}
    job.run.diagnostics = [{"severity": "error", **said}]
    job.run.save()
    assert advice in diagnosed(fail(job)).steps[-1]
