"""What a restore does to the work that its backup caught under way."""

from types import SimpleNamespace

import pytest
from django.contrib.sessions.models import Session

from apps.approvals.services import apply_request
from apps.audit.models import Event
from apps.audit.services import chain_first_break
from apps.backups.restoring import dump_adopt
from apps.backups.voiding import work_void
from apps.core.actor import SERVER_SHELL, WORKER
from apps.core.errors import Conflict
from apps.notifications.loops import outbox_fill
from apps.notifications.models import Delivery
from apps.notifications.sending import lanes_due
from apps.repairs.services import repair_needed
from apps.runs.jobs import apply_exit_record
from apps.runs.lifecycle import ENDED, Status
from apps.runs.models import Job
from apps.runs.services import plan_request
from apps.states.locks import lock_acquire, lock_of
from apps.states.recovery import unrecovered_jobs
from apps.states.tokens import job_of_token, job_token_create
from tests.support.notifying import routed
from tests.support.receipts import queued
from tests.support.runs import applying, approved, as_user, claim, planning, waiting


def void():
    return work_void(actor=SERVER_SHELL, source="monday.backup", details={})


def verifying(cast, stack):
    job = applying(cast, stack)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    return job.run


def at_the_gate(cast, stack):
    run = approved(cast, stack)
    return claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest)).run


CASES = {
    "queued": (lambda c, s: plan_request(actor=c.requester.actor, stack=s), "canceled"),
    "planning": (lambda c, s: planning(c, s).run, "interrupted"),
    "running": (lambda c, s: planning(c, s, ref="feature").run, "interrupted"),
    "needs_approval": (waiting, "stale"),
    "approved": (approved, "stale"),
    "apply_queued": (at_the_gate, "stale"),
    "applying": (lambda c, s: applying(c, s).run, "interrupted"),
    "verifying": (verifying, "applied"),
}


@pytest.mark.parametrize("status", sorted(set(Status) - ENDED))
def test_every_run_under_way_ends_and_cannot_be_applied(cast, stack, status):
    make, ending = CASES[status]
    run = make(cast, stack)
    assert [(each.run, each.was) for each in void()] == [(run, status)]
    run.refresh_from_db()
    assert run.status == ending
    assert not Job.objects.filter(state__in=Job.ACTIVE_STATES).exists()
    assert unrecovered_jobs(stack).exists() == (status == "applying")
    with pytest.raises(Conflict):
        apply_request(actor=cast.requester.actor, run=run, digest=run.digest)


def test_an_apply_in_flight_loses_its_token_and_lock_and_blocks_its_stack(cast, stack):
    job = applying(cast, stack)
    token = job_token_create(job)
    lock_acquire(job=job, lock_id="held")
    void()
    assert (job_of_token(token), lock_of(stack)) == (None, None)
    assert repair_needed(stack).kind == "confirm_state"
    with pytest.raises(Conflict):
        queued(cast, waiting(cast, stack))


def test_nobody_stays_signed_in_and_only_new_messages_are_sent(cast, stack):
    as_user(cast.admin)
    routed(SimpleNamespace(url="https://hooks.example.com/portal"))
    waiting(cast, stack)
    outbox_fill()
    assert lanes_due()
    applying(cast, stack)
    void()
    outbox_fill()
    assert not lanes_due()
    assert {delivery.status for delivery in Delivery.objects.all()} == {"failed"}
    assert not Session.objects.exists()
    assert Event.objects.get(action="backup.restored").subject == "monday.backup"
    assert chain_first_break() is None
    waiting(cast, stack)
    outbox_fill()
    assert lanes_due()


def test_a_dump_is_adopted_only_once_no_worker_holds_a_lease(cast, stack):
    job = applying(cast, stack)
    with pytest.raises(Conflict, match="Stop every process"):
        dump_adopt(actor=SERVER_SHELL)
    job.set(lease_expires_at=job.created_at)
    assert [each.run for each in dump_adopt(actor=SERVER_SHELL)] == [job.run]
    assert unrecovered_jobs(stack).exists()
