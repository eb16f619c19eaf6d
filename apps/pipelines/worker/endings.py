"""Committing how a job ended. Each of these is safe to repeat."""

from collections.abc import Sequence
from functools import partial
from typing import assert_never

import msgspec
from django.db import transaction

from apps.approvals.quorum import demands_record
from apps.approvals.services import earlier_runs_supersede
from apps.approvals.starting import worker_checks_at_plan
from apps.core.actor import WORKER
from apps.core.errors import Invalid
from apps.doctor.services import report_store
from apps.drift.results import result_store
from apps.drills.services import drill_store
from apps.pipelines.errors import JobCanceled, JobFailed
from apps.pipelines.portal import (
    Applied,
    Compared,
    Drilled,
    Examined,
    Outcome,
    Planned,
    Probed,
    Rehearsed,
)
from apps.pipelines.steps.initialise import STATE_SHARED
from apps.pipelines.steps.unit_mocks import MOCK_OUTPUTS
from apps.pipelines.worker.database import DatabasePortal
from apps.plans.code import code_store
from apps.plans.manifest import SealedOperation
from apps.plans.services import plan_seal, review_store
from apps.promotions.services import record_store
from apps.repairs import performing
from apps.repairs.models import OperationState
from apps.runs.checks import check_finish
from apps.runs.jobs import job_end, job_enqueue, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.stopping import canceler_of
from apps.runs.transitions import run_transition
from apps.states.versions import version_prepare
from apps.verification.services import probe_check_store, verification_record
from iacportal.tf.formats.events import Diagnostic

_APPLY_CANCELED = "The apply was stopped part-way. Plan again to see what is left."
_GAVE_WAY = "It gave way to a job that someone is waiting for, and will start again."


def conclude(portal: DatabasePortal, outcome: Outcome) -> None:
    job = portal.job
    try:
        match outcome:
            case Planned():
                _end_planned(portal, outcome)
            case Rehearsed():
                _end_rehearsed(portal, outcome)
            case Applied():
                end_applied(job, outcome)
            case Examined(report, backend):
                check_finish(job, partial(report_store, report=report, backend=backend))
            case Compared(verdict, review):
                check_finish(job, partial(result_store, verdict=verdict, review=review))
            case Drilled():
                check_finish(job, partial(_drill_store, outcome))
            case Probed(probing):
                check_finish(job, partial(probe_check_store, probing=probing))
            case _:
                assert_never(outcome)
    except (JobCanceled, Invalid):
        # Not after any other error, which may have come after the commit.
        portal.discard_bundle()
        raise


@transaction.atomic
def _end_planned(portal: DatabasePortal, planned: Planned) -> None:
    if (job := _lock_to_seal(portal.job)) is None:
        return
    run, review, manifest = job.run, planned.review, planned.manifest
    review_store(run=run, review=review)
    _diagnostics_store(run, planned.diagnostics)
    if planned.code:
        code_store(run=run, since_apply=planned.code, since_earlier=planned.code_since_earlier)
    if planned.promotion:
        record_store(run=run, record=planned.promotion)
    if manifest:
        assert portal.bundle is not None
        plan_seal(run=run, manifest=manifest, bundle=portal.bundle, commits=planned.commits)
        demands_record(run, portal.policy)
        worker_checks_at_plan(run, evidence_problems=planned.evidence_problems)
    job_end(job, Job.State.SUCCEEDED)
    blocking = [finding.message for finding in review.findings if finding.level == "block"]
    # Such a plan says nothing about the stack, even if it has no changes.
    void = [each.message for each in review.findings if each.rule in (STATE_SHARED, MOCK_OUTPUTS)]
    if not run.traits.is_approved:
        run_transition(actor=WORKER, run=run, to=Status.FINISHED)
    elif void:
        run_transition(actor=WORKER, run=run, to=Status.BLOCKED, note=void[0])
    elif manifest is None:
        run_transition(actor=WORKER, run=run, to=Status.NO_CHANGES)
    elif blocking:
        run_transition(actor=WORKER, run=run, to=Status.BLOCKED, note=blocking[0])
    else:
        run_transition(actor=WORKER, run=run, to=Status.NEEDS_APPROVAL)
    earlier_runs_supersede(run)


def _end_rehearsed(portal: DatabasePortal, rehearsed: Rehearsed) -> None:
    run, rehearsal = portal.job.run, rehearsed.rehearsal
    operation = run.state_operation
    for name, value in rehearsal.notes.items():
        setattr(operation, name, value)
    if operation.writes_state:
        # So that what the portal could not store is refused before anyone approves it.
        version = version_prepare(run=run, content=rehearsal.content)
        operation.lineage, operation.serial_after = version.lineage, version.serial
    sealed = SealedOperation(
        kind=operation.kind,
        found=performing.contents_fingerprint(rehearsal.found),
        result=performing.result_fingerprint(operation, rehearsal.content),
        recovers=performing.jobs_recovered_by(operation),
        only_unlocks=not operation.writes_state,
        leaves_backend=operation.kind == operation.Kind.ADOPT_REMOTE,
    )
    manifest = msgspec.structs.replace(rehearsed.manifest, operation=sealed)
    purpose = OperationState.Purpose.REHEARSED
    result = OperationState(stack=run.stack, operation=operation, purpose=purpose)
    result.seal(rehearsal.content)
    assert portal.bundle is not None
    with transaction.atomic():
        if (job := _lock_to_seal(portal.job)) is None:
            return
        operation.save()
        result.save()
        if rehearsal.review:
            review_store(run=job.run, review=rehearsal.review)
        _diagnostics_store(job.run, rehearsal.diagnostics)
        plan_seal(run=job.run, manifest=manifest, bundle=portal.bundle, commits=[])
        worker_checks_at_plan(job.run, evidence_problems=[])
        job_end(job, Job.State.SUCCEEDED)
        run_transition(actor=WORKER, run=job.run, to=Status.NEEDS_APPROVAL)


@transaction.atomic
def end_applied(job: Job, applied: Applied) -> None:
    job = job_lock(job)
    if job.state == Job.State.RUNNING:
        _diagnostics_store(job.run, applied.diagnostics)
        job_end(job, Job.State.SUCCEEDED)
        if applied.report:
            verification_record(run=job.run, report=applied.report)
        run_transition(actor=WORKER, run=job.run, to=Status.APPLIED)


@transaction.atomic
def end_canceled(job: Job) -> None:
    job = job_lock(job)
    if job.state != Job.State.RUNNING:
        return
    job_end(job, Job.State.CANCELED)
    if job.gives_way and not job.cancel_requested_at:
        run_transition(actor=WORKER, run=job.run, to=Status.QUEUED, note=_GAVE_WAY)
        job_enqueue(job.run, Job.Phase.PLAN, is_background=job.is_background)
    elif job.run.status in (Status.PLANNING, Status.RUNNING, Status.APPLYING):
        note = _APPLY_CANCELED if job.apply_started_at else ""
        actor = canceler_of(job.run) or WORKER
        run_transition(actor=actor, run=job.run, to=Status.CANCELED, note=note)


@transaction.atomic
def end_failed(job: Job, failure: JobFailed) -> None:
    job = job_lock(job)
    if job.state != Job.State.RUNNING:
        return
    run = job.run
    _diagnostics_store(run, failure.diagnostics)
    if run.status == Status.VERIFYING:
        job_end(job, Job.State.SUCCEEDED)
        run_transition(actor=WORKER, run=run, to=Status.APPLIED, note=str(failure))
    elif job.phase == Job.Phase.APPLY and not job.apply_started_at:
        job_end(job, Job.State.REFUSED)
        if run.status == Status.APPLY_QUEUED:
            note = f"The apply did not start, and nothing was changed. {failure}"
            run_transition(actor=WORKER, run=run, to=Status.APPROVED, note=note, is_error=True)
    else:
        job_end(job, Job.State.FAILED)
        run_transition(actor=WORKER, run=run, to=Status.FAILED, note=str(failure))


def _lock_to_seal(job: Job) -> Job | None:
    """None if an earlier try has been committed after all."""
    job = job_lock(job)
    if job.state == Job.State.SUCCEEDED:
        return None
    if job.state != Job.State.RUNNING or job.cancel_requested_at:
        raise JobCanceled
    return job


def _drill_store(drilled: Drilled, run: Run) -> None:
    drill_store(run, report=drilled.report)
    _diagnostics_store(run, drilled.diagnostics)


def _diagnostics_store(run: Run, diagnostics: Sequence[Diagnostic]) -> None:
    run.diagnostics = msgspec.to_builtins(list(diagnostics))
    run.save(update_fields=["diagnostics"])
