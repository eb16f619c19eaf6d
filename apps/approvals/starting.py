"""The worker's side of the gate."""

from django.db import transaction
from django.utils import timezone

from apps.approvals import gate
from apps.approvals.models import WorkerCheck
from apps.approvals.quorum import Quorum, quorum_of
from apps.core.actor import WORKER
from apps.runs.jobs import job_end, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.transitions import run_lock, run_record, run_transition


class Refused(Exception):
    def __init__(self, rule: gate.Rule, problem: str, *, fallback: Status | None = None) -> None:
        super().__init__(problem)
        self.rule = rule
        self.problem = problem
        self.fallback = fallback or rule.fallback


def worker_check(run: Run, rule: gate.Rule, problem: str) -> None:
    if problem:
        raise Refused(rule, problem)
    _keep_result(run, rule, "")


def worker_checks_at_plan(run: Run, *, evidence_problems: list[str]) -> None:
    """Their first results. A plan job has just read the branch and the state, and sealed it all."""
    problems = {gate.EVIDENCE: " ".join(evidence_problems)}
    WorkerCheck.objects.bulk_create(
        WorkerCheck(run=run, key=rule.key, problem=problems.get(rule, ""))
        for rule in gate.worker_rules(run.sealed_plan.manifest)
    )


@transaction.atomic
def code_check_record(run: Run, problem: str) -> None:
    """What a worker found on the branch while the run waited. Once queued, its own job checks."""
    run = run_lock(run)
    if run.is_waiting:
        _keep_result(run, gate.CODE, problem)
        if problem:
            run_transition(actor=WORKER, run=run, to=Status.STALE, note=problem)


def require_database_checks(run: Run) -> Quorum:
    """Returns the quorum that passed."""
    quorum = quorum_of(run)
    if failure := gate.decisive_failure(gate.database_checks(run, quorum)):
        raise Refused(failure.rule, failure.problem or "")
    return quorum


@transaction.atomic
def apply_start(job: Job) -> bool:
    """Use up the plan, in one transaction with the quorum check. False if it was called off."""
    job = job_lock(job)
    run = job.run
    if job.state != Job.State.RUNNING or job.cancel_requested_at:
        return False
    quorum = require_database_checks(run)
    job.set(apply_started_at=timezone.now())
    approvers = [approval.user_name for approval in quorum.counted]
    details = {"digest": run.digest, "approvers": approvers}
    run_record(actor=WORKER, action="gate.passed", run=run, details=details)
    run_transition(actor=WORKER, run=run, to=Status.APPLYING)
    return True


@transaction.atomic
def apply_refuse(job: Job, refusal: Refused) -> None:
    job = job_lock(job)
    if job.state != Job.State.RUNNING:
        return
    run = job.run
    job_end(job, Job.State.REFUSED)
    _keep_result(run, refusal.rule, refusal.problem)
    details = {"check": refusal.rule.key, "problem": refusal.problem}
    run_record(actor=WORKER, action="gate.refused", run=run, details=details)
    if run.status == Status.APPLY_QUEUED:
        note = f"The gate refused, and nothing was changed. {refusal.problem}"
        run_transition(actor=WORKER, run=run, to=refusal.fallback, note=note, is_error=True)


def _keep_result(run: Run, rule: gate.Rule, problem: str) -> None:
    WorkerCheck.objects.bulk_create(
        [WorkerCheck(run=run, key=rule.key, problem=problem)],
        update_conflicts=True,
        unique_fields=["run", "key"],
        update_fields=["problem", "checked_at"],
    )
