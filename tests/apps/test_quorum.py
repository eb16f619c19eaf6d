import pytest

from apps.accounts.models import Role, User
from apps.approvals.quorum import quorum_of
from apps.approvals.services import (
    apply_request,
    approval_withdraw,
    run_approve,
    run_refresh,
    run_reject,
)
from apps.approvals.starting import Refused, apply_start
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL, WORKER
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound
from apps.plans.models import SealedPlan
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import plan_request
from apps.stacks.services.environments import environment_save
from iacportal.tf.policy.findings import Finding
from tests.support.cast import make_user
from tests.support.runs import applying, approved, claim, finish_plan, waiting


def approve(user, run, **options):
    return run_approve(actor=user.actor, run=run, digest=run.digest, **options)


def ask_to_apply(cast, run):
    return apply_request(actor=cast.requester.actor, run=run, digest=run.digest)


def planned_by(actor, stack):
    return finish_plan(claim(plan_request(actor=actor, stack=stack)))


def require(cast, number):
    environment_save(
        actor=SERVER_SHELL, environment=cast.prod, slug="prod", required_approvals=number
    )


def test_two_different_people_must_approve(cast, stack):
    run = approve(cast.approver1, waiting(cast, stack))
    with pytest.raises(Conflict, match="already approved"):
        approve(cast.approver1, run)
    with pytest.raises(Conflict, match="1 of 2"):
        ask_to_apply(cast, run)
    assert approve(cast.approver2, run).status == Status.APPROVED


def test_an_environment_may_ask_for_one_approval_but_never_none(cast, stack):
    with pytest.raises(Invalid):
        require(cast, 0)
    require(cast, 1)
    assert approve(cast.approver1, waiting(cast, stack)).status == Status.APPROVED


@pytest.mark.parametrize(("at_plan", "now"), [(3, 1), (1, 3)])
def test_the_higher_of_the_number_at_plan_time_and_now_counts(cast, stack, at_plan, now):
    require(cast, at_plan)
    run = waiting(cast, stack)
    require(cast, now)
    people = (cast.approver1, cast.approver2, cast.admin)
    statuses = [approve(person, run).status for person in people]
    assert statuses == [Status.NEEDS_APPROVAL, Status.NEEDS_APPROVAL, Status.APPROVED]


def test_not_even_an_administrator_approves_their_own_run(cast, stack):
    run = planned_by(cast.admin.actor, stack)
    with pytest.raises(Forbidden, match="others must approve"):
        approve(cast.admin, run)
    refusal = Event.objects.last()
    assert (refusal.action, refusal.actor_name) == ("approval.refused", "admin")


def test_only_people_with_the_role_decide(cast, stack):
    run = waiting(cast, stack)
    robot = make_user("robot", Role.ADMIN, is_service=True)
    for actor in (robot.actor, WORKER, cast.viewer.actor):
        with pytest.raises(Forbidden):
            run_approve(actor=actor, run=run, digest=run.digest)
        with pytest.raises(Forbidden):
            run_reject(actor=actor, run=run, reason="No.")
    with pytest.raises(NotFound):
        approve(cast.outsider, run)
    assert not run.decisions.exists()


def test_a_run_with_no_human_requester_needs_two(cast, stack):
    require(cast, 1)
    run = planned_by(make_user("robot", Role.OPERATOR, is_service=True).actor, stack)
    assert approve(cast.approver1, run).status == Status.NEEDS_APPROVAL
    assert approve(cast.approver2, run).status == Status.APPROVED


def test_one_approver_must_have_written_none_of_the_commits(cast, stack):
    run = waiting(cast, stack)
    authors = [cast.approver1.email.upper(), cast.approver2.email]
    SealedPlan.objects.update(commits=[{"author_email": email} for email in authors])
    approve(cast.approver1, run)
    run = approve(cast.approver2, run)
    assert run.status == Status.NEEDS_APPROVAL
    assert "written none of the commits" in quorum_of(run).problem
    assert approve(cast.admin, run).status == Status.APPROVED


def test_each_approver_acknowledges_each_rule_and_gives_a_reason(cast, stack):
    findings = [
        Finding(rule, "review", "a.b", "BadgeStyle.") for rule in ("taint", "taint", "drift")
    ]
    run = waiting(cast, stack, findings=[*findings, Finding("format", "notice", "", "Untidy.")])
    with pytest.raises(Invalid, match=r"approve: drift\."):
        approve(cast.approver1, run, acknowledge=["taint"], reason="Fine.")
    with pytest.raises(Invalid, match="Give a reason"):
        approve(cast.approver1, run, acknowledge=["taint", "drift"], reason=" ")
    approve(cast.approver1, run, acknowledge=["taint", "drift"], reason="Fine.")
    with pytest.raises(Invalid, match="drift, taint"):
        approve(cast.approver2, run, reason="Fine.")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda user: User.objects.filter(pk=user.pk).update(is_active=False), "deactivated"),
        (lambda user: user.globalgrants.all().delete(), "no longer has the approver role"),
        (lambda user: user.decisions.update(digest="0" * 64), "another digest"),
    ],
)
def test_an_approval_must_still_count_when_the_engine_starts(cast, stack, change, why):
    job = claim(ask_to_apply(cast, approved(cast, stack)))
    change(cast.approver2)
    with pytest.raises(Refused, match=why):
        apply_start(job)
    assert Job.objects.get(pk=job.pk).apply_started_at is None


def test_an_approved_run_waits_again_when_the_environment_asks_for_more(cast, stack):
    run = approved(cast, stack)
    require(cast, 3)
    assert run_refresh(Run.objects.get(pk=run.pk)).status == Status.NEEDS_APPROVAL


def test_a_withdrawal_calls_off_an_apply_that_has_not_started(cast, stack):
    job = claim(ask_to_apply(cast, approved(cast, stack)))
    run = approval_withdraw(actor=cast.approver1.actor, run=job.run)
    assert run.status == Status.NEEDS_APPROVAL
    assert approve(cast.approver1, run).status == Status.APPROVED
    assert not apply_start(job)


def test_it_is_too_late_to_withdraw_or_reject_once_the_apply_has_started(cast, stack):
    run = applying(cast, stack).run
    with pytest.raises(Conflict, match="too late"):
        approval_withdraw(actor=cast.approver1.actor, run=run)
    with pytest.raises(Conflict, match="cannot be rejected"):
        run_reject(actor=cast.approver1.actor, run=run, reason="No.")


def test_one_rejection_ends_the_run_whoever_approved_it(cast, stack):
    job = claim(ask_to_apply(cast, approved(cast, stack)))
    run = run_reject(actor=cast.admin.actor, run=job.run, reason="Not today.")
    assert run.status == Status.REJECTED
    assert not apply_start(job)
    with pytest.raises(Conflict, match="Rejected"):
        ask_to_apply(cast, run)
