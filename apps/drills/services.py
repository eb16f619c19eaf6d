import msgspec
from django.db import transaction

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.drills.models import Drill
from apps.runs.jobs import job_enqueue
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import run_open
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock_as
from apps.states.history import version_get
from iacportal.tf.states.drill import DrillReport


@transaction.atomic
def drill_request(*, actor: Actor, stack: Stack, version_id: int | None = None) -> Run:
    """Of the newest version by default. A queued drill of that version stands in for a second."""
    stack = stack_lock_as(actor=actor, role=Role.OPERATOR, stack=stack)
    version = version_get(stack, version_id)
    if queued := Drill.objects.filter(version=version, run__status=Status.QUEUED).first():
        return queued.run
    run = Run(stack=stack, kind=Run.Kind.DRILL, reason=f"Recovery drill of serial {version.serial}")
    run_open(actor=actor, run=run)
    Drill.objects.create(run=run, stack=stack, version=version)
    job_enqueue(run, Job.Phase.PLAN)
    return run


def drill_store(run: Run, *, report: DrillReport) -> None:
    """The caller holds the stack's lock, and has scrubbed the report."""
    report_json = msgspec.json.encode(report).decode()
    Drill.objects.filter(run=run).update(result=report.result, report_json=report_json)
