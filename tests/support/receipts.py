"""Runs that have ended after their apply started, without waiting for an engine."""

import json

from apps.approvals.services import apply_request, run_approve
from apps.approvals.starting import apply_start
from apps.core.actor import WORKER
from apps.receipts.services import receipt_fetch
from apps.runs.jobs import apply_exit_record, job_abandon
from apps.runs.models import Job, Run
from tests.support.runs import applying, claim


def queued(cast, run, approvers=None, reason="Looks right"):
    """The claimed job of the run's apply."""
    rules = run.findings.values_list("rule", flat=True)
    for approver in approvers or (cast.approver1, cast.approver2):
        run_approve(
            actor=approver.actor, run=run, digest=run.digest, acknowledge=rules, reason=reason
        )
    return claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))


def started(cast, run, **approval):
    job = queued(cast, run, **approval)
    assert apply_start(job)
    return Job.objects.get(pk=job.pk)


def abandoned(job, exit_code=None):
    """The run, once the job's worker has died."""
    if exit_code is not None:
        apply_exit_record(actor=WORKER, job=job, exit_code=exit_code)
    job_abandon(job=job)
    return Run.objects.get(pk=job.run_id)


def applied(cast, stack):
    return abandoned(applying(cast, stack), exit_code=0)


def said_of(run, number=None):
    return json.loads(receipt_fetch(run=run, number=number).document)["content"]
