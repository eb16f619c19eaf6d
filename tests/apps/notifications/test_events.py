"""What is told, and to whom."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Role
from apps.accounts.services import team_save
from apps.approvals.services import apply_request, run_approve, run_reject
from apps.approvals.starting import apply_start
from apps.core.actor import SERVER_SHELL, WORKER
from apps.notifications.audience import preferences_set
from apps.notifications.channels import channel_create, route_add
from apps.notifications.loops import outbox_fill
from apps.notifications.models import Delivery, Notice
from apps.pipelines.portal import Applied
from apps.pipelines.worker.endings import end_applied
from apps.runs.jobs import apply_exit_record, job_abandon
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create, stack_update
from apps.states.locks import lock_acquire, lock_release
from apps.states.models import StateLock
from apps.verification.report import Convergence, Report
from tests.support.cast import make_user
from tests.support.incidents import changed, checked
from tests.support.notifying import deliver, facts_of, heard, routed
from tests.support.runs import applying, approved, claim, fail, finish_plan, planning, waiting


@pytest.fixture
def team(cast, stack):
    """The outsider is a member, but has no role on the stack."""
    team = team_save(actor=SERVER_SHELL, name="Platform", members=[cast.viewer, cast.outsider])
    stack_update(actor=SERVER_SHELL, stack=stack, owner_team=team)
    stack.refresh_from_db()
    return team


def test_nothing_is_stored_until_something_is_set_up(cast, stack):
    approved(cast, stack)
    deliver()
    assert not Notice.objects.exists()


def test_each_step_of_a_change_reaches_those_whom_it_concerns(cast, stack, team, endpoint, mailbox):
    routed(endpoint)
    scoped_grant_create(
        actor=SERVER_SHELL, role=Role.APPROVER, scope=cast.dev, user=make_user("elsewhere")
    )
    scoped_grant_create(actor=SERVER_SHELL, role=Role.APPROVER, scope=stack, user=cast.requester)
    preferences_set(actor=cast.admin.actor, events=["emergency"])
    run = waiting(cast, stack)
    deliver()
    assert mailbox.take() == {"Approval needed": ["approver1", "approver2"]}

    for approver in (cast.approver1, cast.approver2):
        run = run_approve(actor=approver.actor, run=run, digest=run.digest)
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    apply_start(job)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    end_applied(job, Applied([], Report(Convergence(count=2))))
    deliver()
    deliver()
    assert mailbox.take() == {
        "Approved": ["requester"],
        "Verification failed": ["requester", "viewer"],
        "Applied, but verification failed": ["requester", "viewer"],
    }
    assert heard(endpoint) == [
        ("approval_needed", None),
        ("decided", "approved"),
        ("verification_failed", None),
        ("apply_result", "applied"),
    ]
    assert facts_of(endpoint.posts[1])["Approved by"] == "approver1, approver2"


def test_nobody_is_asked_to_approve_a_run_that_is_already_rejected(cast, stack, endpoint, mailbox):
    routed(endpoint, events=["decided"])
    run_reject(actor=cast.approver1.actor, run=waiting(cast, stack), reason="Too\r\nlarge")
    deliver()
    assert mailbox.take() == {"Rejected": ["requester"]}
    assert heard(endpoint) == [("decided", "rejected")]
    assert facts_of(endpoint.posts[0])["Because"] == "Too large"


def test_only_an_apply_has_a_result_and_its_error_stays_in_the_portal(cast, stack, endpoint):
    routed(endpoint, events=["apply_result"])
    fail(planning(cast, stack))
    run = approved(cast, stack)
    job_abandon(job=claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest)))
    fail(applying(cast, stack), "The engine's own words")
    deliver()
    assert heard(endpoint) == [("apply_result", "not_started"), ("apply_result", "failed")]
    assert b"own words" not in endpoint.posts[1].body


def test_what_is_rolled_back_is_never_told(cast, stack, endpoint):
    routed(endpoint)
    with transaction.atomic():
        waiting(cast, stack)
        transaction.set_rollback(True)
    deliver()
    assert endpoint.posts == []


def test_a_check_tells_of_all_its_new_drift_at_once(cast, stack, team, endpoint, mailbox):
    routed(endpoint)
    drifts = [changed(f"aws_sqs_queue.q{n}", {"delay": 1}, {"delay": 2}) for n in range(8)]
    for found in (drifts[:7], drifts[:7], drifts):
        checked(cast, stack, *found)
    deliver()
    first, second = map(facts_of, endpoint.posts)
    assert first["Resources"].endswith("aws_sqs_queue.q4 and 2 more")
    assert second == {"New incidents": "1", "Resources": "aws_sqs_queue.q7"}
    assert mailbox.take() == {"New drift": ["viewer", "viewer"]}


def test_each_long_held_lock_is_told_once(cast, stack, endpoint):
    routed(endpoint, events=["lock_held"])
    job = applying(cast, stack)
    for told in range(2):
        lock_acquire(job=job, lock_id="the same")
        deliver()
        assert len(endpoint.posts) == told
        StateLock.objects.update(created_at=timezone.now() - timedelta(minutes=31))
        deliver()
        deliver()
        lock_release(job=job, lock_id="the same")
    assert heard(endpoint) == [("lock_held", "running")] * 2


def test_an_emergency_is_told_when_requested_and_when_it_awaits_review(
    cast, stack, team, endpoint, mailbox
):
    routed(endpoint, events=["emergency"])
    run = finish_plan(planning(cast, stack, emergency=True, reason="The site is down"))
    run = run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)
    job = claim(apply_request(actor=cast.requester.actor, run=run, digest=run.digest))
    apply_start(job)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    end_applied(job, Applied())
    deliver()
    assert heard(endpoint) == [("emergency", "requested"), ("emergency", "awaits_review")]
    assert mailbox.take()["Emergency requested"] == ["admin", "approver1", "approver2", "viewer"]


def test_a_route_needs_all_of_its_scope_to_match(cast, stack, team, endpoint):
    other = stack_create(
        actor=SERVER_SHELL, slug="other", environment=cast.dev, repository=stack.repository
    )
    scopes = {
        "team": {"team": team},
        "dev": {"environment": cast.dev},
        "team in dev": {"team": team, "environment": cast.dev},
        "stack": {"stack": stack},
        "other events": {"events": ["new_drift"]},
    }
    for name, scope in scopes.items():
        routed(endpoint, name=name, **scope)
    twice = routed(endpoint, name="twice")
    route_add(actor=SERVER_SHELL, channel=twice, events=["approval_needed"], stack=stack)
    waiting(cast, stack)
    waiting(cast, other)
    outbox_fill()
    assert sorted(Delivery.objects.values_list("notice__stack__slug", "channel__name")) == [
        *(("other", name) for name in ("dev", "twice")),
        *(("web", name) for name in ("stack", "team", "twice")),
    ]


def test_mail_is_withheld_from_someone_who_has_since_lost_the_stack(cast, stack, mailbox):
    shared = channel_create(actor=SERVER_SHELL, name="L", kind="email", address="list@example.com")
    route_add(actor=SERVER_SHELL, channel=shared, events=["approval_needed"])
    waiting(cast, stack)
    outbox_fill()
    cast.approver2.globalgrants.all().delete()
    deliver()
    assert mailbox.take() == {"Approval needed": ["admin", "approver1", "list"]}
    assert "no longer see" in Delivery.objects.get(user=cast.approver2).error
