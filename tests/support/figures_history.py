"""Finished runs and incidents at chosen moments, for figures whose answers are known."""

from datetime import UTC, datetime, timedelta

from apps.approvals.models import Decision, EmergencyReview
from apps.drift.models import Incident
from apps.runs.models import Job, Run
from apps.states.models import StateVersion
from apps.verification.models import Verification


def march(day, hour=12, minute=0, second=0):
    return datetime(2026, 3, day, hour, minute, second, tzinfo=UTC)


def seconds(count):
    return timedelta(seconds=count)


def dated(row, **moments):
    """Sets columns that `create` always fills with the present."""
    type(row).objects.filter(pk=row.pk).update(**moments)
    row.refresh_from_db()
    return row


def planned(stack, at, state="succeeded", *, took=10, queued=1, job=None, **run):
    """A run whose plan job ended at `at`."""
    status = {"succeeded": "no_changes"}.get(state, state)
    defaults = {"status": status, "ready_at": at, "ended_at": at}
    made = Run.objects.create(
        stack=stack, requester_is_person=True, required_approvals=1, **defaults | run
    )
    _job(made, "plan", state, at, took, queued, job or {})
    return dated(made, created_at=at - seconds(took + queued))


def applied(stack, at, state="succeeded", *, took=60, lead=600, verdict=None, job=None, **run):
    """A run whose apply ended at `at`, `lead` seconds after its request."""
    status = {"succeeded": "applied", "refused": "stale"}.get(state, state)
    made = planned(stack, at - seconds(lead - 11), status=status, ended_at=at, **run)
    columns = {"exit_code": 0 if state == "succeeded" else 1}
    columns = {} if state == "refused" else columns | {"apply_started_at": at - seconds(took)}
    _job(made, "apply", state, at, took, 1, columns | (job or {}))
    if verdict:
        content = {"convergence": {"count": int(verdict == "failed")}}
        Verification.objects.create(run=made, stack=stack, verdict=verdict, content=content)
    return made


def _job(run, phase, state, at, took, queued, columns):
    job = Job.objects.create(
        run=run,
        stack=run.stack,
        phase=phase,
        state=state,
        claimed_at=at - seconds(took),
        ended_at=at,
        **columns,
    )
    dated(job, created_at=at - seconds(took + queued))


def decided(run, user, at, *, approves=True, withdrawn_at=None):
    decision = Decision.objects.create(
        run=run, user=user, user_name=user.username, approves=approves, withdrawn_at=withdrawn_at
    )
    dated(decision, created_at=at)


def quorum(run, at, *approvers):
    for user in approvers:
        decided(run, user, at)
    dated(run.transitions.create(status="approved"), time=at)
    return run


def reviewed(run, user, at):
    dated(EmergencyReview.objects.create(run=run, user=user, note="Fine."), created_at=at)


def incident(stack, first_seen, closed=None, triage=""):
    return Incident.objects.create(
        stack=stack,
        address=f"terraform_data.item{Incident.objects.count()}",
        first_seen_at=first_seen,
        last_seen_at=first_seen,
        closed_at=closed,
        triage=triage,
    )


def snapshot(run, at, serial):
    version = StateVersion.objects.create(
        stack=run.stack, run=run, is_snapshot=True, serial=serial, size=0
    )
    dated(version, created_at=at)
    return run
