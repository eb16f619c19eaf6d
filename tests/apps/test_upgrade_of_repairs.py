"""A repair that release 0.1.0 stored, and that people approved then, still applies."""

import hashlib
import json

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from apps.approvals.services import apply_request, run_approve
from apps.repairs.performing import operation_perform
from apps.repairs.services import repair_needed
from apps.runs.jobs import job_abandon
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.services import run_open
from apps.runs.transitions import run_transition
from apps.states.locks import lock_of
from apps.states.recovery import state_rescue
from apps.states.versions import held_version
from tests.support.runs import applying, claim
from tests.support.states import BackendClient, state_file

RELEASED = [("repairs", "0002_state_operations")]


def test_a_repair_that_was_approved_before_the_upgrade_applies(cast, stack):
    dead = applying(cast, stack)
    engine = BackendClient(dead)
    engine.lock()
    engine.write(state_file(3))
    job_abandon(job=dead)
    state_rescue(job=dead, content=state_file(2))

    run = Run(stack=stack, kind="repair", reason="Checked")
    run_open(actor=cast.requester.actor, run=run)
    stored = {
        "format": 1,
        "run_id": run.pk,
        "operation": "restore_rescued",
        "job_id": dead.pk,
        "lock_id": lock_of(stack).lock_id,
        "has_rescued_state": True,
        "lineage": "first",
        "serial": 3,
    }
    approved = json.dumps([*stored.values()], separators=(",", ":"))
    run.digest = hashlib.sha256(approved.encode()).hexdigest()
    run.save()
    run_transition(actor=cast.requester.actor, run=run, to=Status.NEEDS_APPROVAL)
    for approver in (cast.approver1, cast.approver2):
        run_approve(actor=approver.actor, run=run, digest=run.digest)

    connection.check_constraints()
    executor = MigrationExecutor(connection)
    executor.migrate(RELEASED)
    old = executor.loader.project_state(RELEASED).apps
    old.get_model("repairs.Repair").objects.create(**stored)
    MigrationExecutor(connection).migrate(executor.loader.graph.leaf_nodes())

    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    assert operation_perform(job, job.run.state_operation)
    assert (held_version(stack).serial, lock_of(stack), repair_needed(stack)) == (4, None, None)
