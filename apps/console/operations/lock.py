"""Who holds a stack's lock. The portal knows of its own, and has only glimpses of another's."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q

from apps.console.runs.diagnosis import diagnosis_of
from apps.doctor.selectors import latest_examination
from apps.repairs.models import StateOperation
from apps.repairs.preconditions import has_own_backend
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.states.locks import lock_of
from apps.states.models import StateLock
from iacportal.tf.diagnosis import particulars
from iacportal.tf.diagnosis.model import Complaint

_FAILURES_READ = 5
_ID_EVIDENCE = "Lock ID: "


@dataclass(frozen=True)
class Sighting:
    run: Run
    at: datetime
    held: bool
    summary: str
    lock_id: str = ""


@dataclass(frozen=True)
class LockStatus:
    in_portal: bool
    lock: StateLock | None = None
    sighting: Sighting | None = None
    # In an own backend, this job may be the holder.
    running: Job | None = None


def lock_status(stack: Stack) -> LockStatus:
    if not has_own_backend(stack):
        return LockStatus(in_portal=True, lock=lock_of(stack))
    sightings = filter(None, (_by_doctor(stack), _by_failure(stack), _by_success(stack)))
    return LockStatus(
        in_portal=False,
        sighting=max(sightings, key=lambda sighting: sighting.at, default=None),
        running=stack.jobs.filter(state=Job.State.RUNNING).first(),
    )


def _by_doctor(stack: Stack) -> Sighting | None:
    if (examination := latest_examination(stack)) is None:
        return None
    run = examination.run
    for check in examination.report.checks:
        if check.id == "backend.lock" and check.status != "skipped":
            ids = (each.text for each in check.evidence if each.text.startswith(_ID_EVIDENCE))
            lock_id = next(ids, "").removeprefix(_ID_EVIDENCE)
            at = run.ended_at or run.created_at
            return Sighting(run, at, check.status != "pass", check.summary, lock_id)
    return None


def _by_failure(stack: Stack) -> Sighting | None:
    for run in stack.runs.filter(status=Status.FAILED)[:_FAILURES_READ]:
        if run.ended_at and (found := diagnosis_of(run)) and found.cause == "lock_held":
            said = " ".join(
                f"{each['summary']} {each.get('detail', '')}" for each in run.diagnostics
            )
            facts = particulars.lock([Complaint(" ".join(f"{said} {run.error}".split()))])
            lock_id = "" if facts["lock_id"] == "LOCK_ID" else facts["lock_id"]
            return Sighting(run, run.ended_at, True, facts["holder"], lock_id)
    return None


def _by_success(stack: Stack) -> Sighting | None:
    unlocks = Q(run__state_operation__kind=StateOperation.Kind.FORCE_UNLOCK, phase=Job.Phase.APPLY)
    jobs = stack.jobs.filter(Q(run__kind=Run.Kind.PLAN) | unlocks, state=Job.State.SUCCEEDED)
    if (job := jobs.select_related("run").last()) is None or job.ended_at is None:
        return None
    return Sighting(job.run, job.ended_at, False, "It left the state unlocked.")
