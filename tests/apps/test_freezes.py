"""Freezes, and the emergencies that pass them."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.utils import timezone

from apps.accounts.models import Role, User
from apps.approvals.emergencies import awaits_review, emergency_review
from apps.approvals.services import apply_request, run_approve
from apps.approvals.starting import Refused, apply_start
from apps.core.actor import WORKER
from apps.core.errors import Conflict, Forbidden, Invalid
from apps.policies.freezes import freeze_lift, freeze_now, freeze_once, freeze_recurring
from apps.policies.models import Freeze
from apps.runs.jobs import apply_exit_record, job_abandon
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.services import plan_request
from apps.stacks.services.grants import scoped_grant_create
from iacportal.tf.policy.findings import Finding
from tests.support.cast import make_user
from tests.support.runs import approved, claim, finish_plan, planning


def freeze(cast, scope, starts_in=None):
    now = timezone.now()
    return freeze_once(
        actor=cast.admin.actor,
        scope=scope,
        reason="Year end",
        starts_at=starts_in and now + starts_in,
        ends_at=now + timedelta(hours=5),
    )


def ask_to_apply(cast, run):
    return apply_request(actor=cast.requester.actor, run=run, digest=run.digest)


def emergency(cast, stack, **review):
    run = finish_plan(planning(cast, stack, emergency=True, reason="The shop is down"), **review)
    return run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)


@pytest.mark.parametrize("scope", ["environment", "stack"])
def test_a_freeze_holds_an_approved_plan_until_it_is_lifted(cast, stack, scope):
    run = approved(cast, stack)
    frozen = freeze(cast, cast.prod if scope == "environment" else stack)
    with pytest.raises(Conflict, match=r"Frozen until .*Year end"):
        ask_to_apply(cast, run)
    freeze_lift(actor=cast.admin.actor, freeze=frozen)
    assert ask_to_apply(cast, run).status == Status.APPLY_QUEUED


def test_a_freeze_that_begins_while_the_apply_is_queued_stops_it(cast, stack):
    freeze(cast, cast.dev)
    freeze(cast, stack, starts_in=timedelta(hours=1))
    job = claim(ask_to_apply(cast, approved(cast, stack)))
    with time_machine.travel(timedelta(hours=2)), pytest.raises(Refused) as refusal:
        apply_start(job)
    assert refusal.value.fallback == Status.APPROVED
    with time_machine.travel(timedelta(hours=6)):
        assert apply_start(job)


@pytest.mark.parametrize(
    ("utc", "is_frozen"),
    [
        ("2027-01-08T14:59:59.5", False),
        ("2027-01-08T15:00:00", True),
        ("2027-01-11T06:59:59", True),
        ("2027-01-11T07:00:00", False),
        ("2027-07-09T13:59:00", False),
        ("2027-07-09T14:00:00", True),
    ],
)
def test_a_weekend_freeze_follows_its_time_zone(cast, stack, utc, is_frozen):
    weekends = {"cron": "0 16 * * FRI", "time_zone": "Europe/Paris", "hours": 64}
    freeze_recurring(actor=cast.admin.actor, scope=cast.prod, reason="Weekend", **weekends)
    with time_machine.travel(datetime.fromisoformat(utc).replace(tzinfo=UTC), tick=False):
        assert (freeze_now(stack) is not None) == is_frozen


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"cron": "@daily"}, "five fields, not 1"),
        ({"cron": "0 0 0 * * *"}, "five fields, not 6"),
        ({"cron": "61 0 * * *"}, "Bad minute"),
        ({"cron": "0 0 31 2 *"}, "Bad day-of-month"),
        ({"time_zone": "../etc/passwd"}, "is not a time zone"),
        ({"hours": 0}, "from a minute"),
        ({"hours": float("nan")}, "from a minute"),
        ({"reason": " "}, "Say why"),
    ],
)
def test_a_bad_freeze_is_named_and_not_saved(cast, wrong, named):
    good = {"cron": "0 0 * * *", "time_zone": "UTC", "hours": 1, "reason": "Backups"}
    with pytest.raises(Invalid, match=named):
        freeze_recurring(actor=cast.admin.actor, scope=cast.prod, **good | wrong)
    assert not Freeze.objects.exists()


def test_a_stacks_administrator_cannot_lift_its_environments_freeze(cast, stack):
    scoped_grant_create(actor=cast.admin.actor, role=Role.ADMIN, scope=stack, user=cast.outsider)
    with pytest.raises(Forbidden):
        freeze_lift(actor=cast.outsider.actor, freeze=freeze(cast, cast.prod))


def test_an_emergency_passes_a_freeze_on_one_approval_and_is_reviewed_by_a_third(cast, stack):
    freeze(cast, cast.prod)
    run = emergency(cast, stack)
    assert not awaits_review(run)
    job = claim(ask_to_apply(cast, run))
    assert apply_start(job)
    with pytest.raises(Conflict, match="once it has ended"):
        emergency_review(actor=cast.approver2.actor, run=run, note="Too early")
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    job_abandon(job=job)
    for involved in (cast.requester, cast.approver1):
        with pytest.raises(Forbidden):
            emergency_review(actor=involved.actor, run=run, note="Fine")
    with pytest.raises(Invalid):
        emergency_review(actor=cast.approver2.actor, run=run, note=" ")
    assert awaits_review(run)
    emergency_review(actor=cast.approver2.actor, run=run, note="It was needed")
    assert not awaits_review(run)


def test_an_emergency_never_passes_a_block_or_its_requesters_own_approval(cast, stack):
    run = emergency(cast, stack, findings=[Finding("public-ingress", "block", "", "Open")])
    with pytest.raises(Conflict, match="Blocked by public-ingress"):
        ask_to_apply(cast, run)
    own = plan_request(actor=cast.admin.actor, stack=stack, emergency=True, reason="Down")
    own = finish_plan(claim(own))
    with pytest.raises(Forbidden):
        run_approve(actor=cast.admin.actor, run=own, digest=own.digest)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"emergency": True}, "Say what the emergency is"),
        ({"targets": ["aws_instance.web"]}, "only an emergency"),
        ({"emergency": True, "reason": "x", "targets": ["web"]}, "not a resource address"),
        ({"emergency": True, "reason": "x", "ref": "other"}, "never applied"),
    ],
)
def test_a_bad_emergency_is_named_and_not_queued(cast, stack, options, named):
    with pytest.raises(Invalid, match=named):
        plan_request(actor=cast.requester.actor, stack=stack, **options)
    assert not Run.objects.exists()


def test_a_service_account_cannot_declare_an_emergency(stack):
    robot = make_user("robot", Role.OPERATOR, is_service=True)
    with pytest.raises(Forbidden):
        plan_request(actor=robot.actor, stack=stack, emergency=True, reason="Down")


def test_an_approval_that_did_not_count_lets_nobody_review_their_own(cast, stack):
    run = emergency(cast, stack)
    run_approve(actor=cast.approver2.actor, run=run, digest=run.digest)
    User.objects.filter(pk=cast.approver2.pk).update(is_active=False)
    job = claim(ask_to_apply(cast, run))
    assert apply_start(job)
    job_abandon(job=job)
    with pytest.raises(Forbidden):
        emergency_review(actor=cast.approver1.actor, run=run, note="Fine")
