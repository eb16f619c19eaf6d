"""People, workers and the clock in any order, against a plain model of what the gate promises."""

from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise

import pytest
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from apps.accounts.models import Role
from apps.accounts.services import global_grant_create, global_grant_revoke
from apps.approvals import services as approvals
from apps.approvals.starting import Refused, apply_refuse, apply_start
from apps.audit.models import Event
from apps.audit.services import chain_first_break
from apps.core.actor import SERVER_SHELL, WORKER
from apps.core.errors import PortalError
from apps.pipelines.errors import JobFailed
from apps.pipelines.portal import Applied
from apps.pipelines.worker.endings import end_applied, end_canceled, end_failed
from apps.repairs.performing import operation_perform
from apps.repairs.services import repair_request
from apps.runs import lifecycle
from apps.runs import services as runs
from apps.runs.jobs import apply_exit_record, job_claim, jobs_abandon_silent
from apps.runs.models import Job, Run
from apps.stacks.services.variables import variable_set
from tests.support.runs import finish_plan

KILLED = 137
APPROVERS = st.sampled_from(["approver1", "approver2"])
# Counted back from the newest.
WHICH = st.sampled_from([0, 0, 0, 1, 2])
# Where ordinary steps take the newest run first, if anywhere. Chance would seldom get it there.
STAGE = st.sampled_from(
    ["apply_queued", "applying", None, None, "planning", "needs_approval", "approved", "verifying"]
)


class Lifecycle(RuleBasedStateMachine):
    def __init__(self, cast, stack, seen):
        super().__init__()
        self.cast, self.stack, self.seen = cast, stack, seen
        self.requester = cast.requester.actor
        self.savepoint = transaction.savepoint()
        # Jobs that a living worker is busy with, whether or not they still have their lease.
        self.in_hand = []
        # The model: only what people and workers have been told.
        self.grants = {}
        self.approvals = defaultdict(set)
        self.called_off = set()
        self.started = []
        self.unaccounted_for = set()
        self.planned_with = {}
        self.variable = 0

    @initialize()
    def let_everyone_approve(self):
        for name in ("approver1", "approver2", "requester"):
            self.grant(name)
        self.step()

    @rule(stage=STAGE)
    def plan(self, stage):
        self.advance(stage)
        runs.plan_request(actor=self.requester, stack=self.stack)

    @rule(stage=STAGE, which=WHICH, name=APPROVERS | st.just("requester"))
    def approve(self, stage, which, name):
        self.approve_as(name, self.run_after(stage, which))

    @rule(stage=STAGE, which=WHICH, name=APPROVERS)
    def withdraw(self, stage, which, name):
        run = self.run_after(stage, which)
        with suppress(PortalError):
            approvals.approval_withdraw(actor=getattr(self.cast, name).actor, run=run)
            assert run.pk not in self.started
            self.approvals[run.pk].remove(name)

    @rule(stage=STAGE, which=WHICH, how=st.sampled_from(["cancel", "reject", "discard"]))
    def call_off(self, stage, which, how):
        run = self.run_after(stage, which)
        with suppress(PortalError):
            if how == "reject":
                approvals.run_reject(actor=self.cast.approver1.actor, run=run, reason="No")
            else:
                stop = runs.run_cancel if how == "cancel" else runs.run_discard
                stop(actor=self.requester, run=run)
            self.called_off.add(run.pk)

    @rule(stage=STAGE, which=WHICH)
    def apply(self, stage, which):
        self.ask_to_apply(self.run_after(stage, which))

    @rule(stage=STAGE, name=APPROVERS)
    def revoke_role_for_a_while(self, stage, name):
        self.advance(stage)
        global_grant_revoke(actor=SERVER_SHELL, grant=self.grants.pop(name))
        self.step()
        self.step()
        self.grant(name)

    @rule(stage=STAGE)
    def change_a_variable(self, stage):
        self.advance(stage)
        self.variable += 1
        variable_set(actor=SERVER_SHELL, stack=self.stack, name="size", value=str(self.variable))

    @rule(stage=STAGE, which=WHICH)
    def deliver_any_message(self, stage, which):
        self.claim(self.run_after(stage, which).jobs.last())

    @rule(stage=STAGE, exit_code=st.sampled_from([1, KILLED]))
    def fail(self, stage, exit_code):
        self.advance(stage)
        if self.in_hand:
            self.work(self.in_hand[-1], exit_code)

    @rule(stage=STAGE, worker_lives=st.booleans())
    def expire_lease(self, stage, worker_lives):
        self.advance(stage)
        Job.objects.filter(state="running").update(lease_expires_at=timezone.now())
        jobs_abandon_silent()
        if not worker_lives:
            self.in_hand.clear()

    @rule(stage=STAGE)
    def wake_a_worker_that_lost_its_lease(self, stage):
        self.advance(stage)
        if late := Job.objects.filter(pk__in=self.in_hand).exclude(state="running").first():
            self.work(late.pk)

    @invariant()
    def every_working_run_has_a_job_and_only_one_runs(self):
        active = list(Job.objects.filter(state__in=Job.ACTIVE_STATES).values_list("run", "state"))
        assert [state for _, state in active].count("running") <= 1
        working = Run.objects.filter(status__in=lifecycle.WORKING).values_list("pk", flat=True)
        assert set(working) <= {run for run, _ in active}

    def teardown(self):
        try:
            for _ in range(4 * Job.objects.count()):
                self.let_a_worker_act()
            self.check_history()
        finally:
            transaction.savepoint_rollback(self.savepoint)

    def check_history(self):
        assert chain_first_break() is None
        passed = Event.objects.filter(action="gate.passed").values_list("run_id", flat=True)
        assert list(passed) == self.started
        for run in Run.objects.prefetch_related("transitions", "jobs"):
            path = [each.status for each in run.transitions.all()]
            assert all(after in lifecycle.TRANSITIONS[before] for before, after in pairwise(path))
            assert path[-1] == run.status not in lifecycle.WORKING
            assert (run.status == "applied") == any(job.exit_code == 0 for job in run.jobs.all())
            self.seen.update(path)

    def run_after(self, stage, which):
        self.advance(stage)
        newest = list(Run.objects.all()[: which + 1])
        return newest[-1]

    def advance(self, stage):
        for _ in range(40):
            if stage in (None, Run.objects.first().status):
                break
            self.step()
        if stage == "apply_queued":
            self.claim(Job.objects.last())

    def step(self):
        if self.let_a_worker_act():
            return
        run = Run.objects.filter(status__in=lifecycle.WAITING).first()
        if run is None:
            runs.plan_request(actor=self.requester, stack=self.stack)
        elif run.status == "needs_approval":
            for name in ("approver1", "approver2"):
                self.approve_as(name, run)
        elif not self.ask_to_apply(run):
            self.ask_for_repair()

    def let_a_worker_act(self):
        active = Job.objects.filter(state__in=Job.ACTIVE_STATES)
        if (job := active.order_by("-state", "pk").first()) is None:
            return False
        if job.state == "running":
            self.work(job.pk)
        else:
            assert self.claim(job), "The first job in the queue was not handed out"
        return True

    def grant(self, name):
        user = getattr(self.cast, name)
        self.grants[name] = global_grant_create(actor=SERVER_SHELL, role=Role.APPROVER, user=user)

    def approve_as(self, name, run):
        with suppress(PortalError):
            approvals.run_approve(actor=getattr(self.cast, name).actor, run=run, digest=run.digest)
            assert name in self.grants.keys() - {"requester"}
            self.approvals[run.pk].add(name)

    def ask_to_apply(self, run):
        with suppress(PortalError):
            approvals.apply_request(actor=self.requester, run=run, digest=run.digest)
            assert not self.reasons_to_refuse(run)
            return True
        return False

    def ask_for_repair(self):
        with suppress(PortalError):
            repair_request(actor=self.requester, stack=self.stack, reason="Checked")
            assert self.unaccounted_for

    def claim(self, job):
        if claimed := job and job_claim(job_id=job.pk, worker="test", sandboxed=True):
            assert job.claimed_at is None
            self.in_hand.append(job.pk)
        return claimed

    def work(self, job_id, exit_code=0):
        """The next thing that this job's worker would tell the database."""
        job = Job.objects.get(pk=job_id)
        if job.phase == "apply" and not job.apply_started_at and exit_code == 0:
            if self.pass_gate(job):
                return
        elif job.apply_started_at and job.exit_code is None:
            apply_exit_record(actor=WORKER, job=job, exit_code=exit_code)
            if exit_code != KILLED:
                self.unaccounted_for.discard(job.pk)
            if exit_code == 0:
                return
            end_failed(job, JobFailed("The engine failed."))
        elif exit_code != 0:
            end_failed(job, JobFailed("The worker failed."))
        elif job.exit_code == 0:
            end_applied(job, Applied())
        elif job.cancel_requested_at or job.state != "running":
            end_canceled(job)
        else:
            approvals.earlier_runs_supersede(finish_plan(job))
            self.planned_with[job.run_id] = self.variable
        self.in_hand.remove(job_id)

    def pass_gate(self, job):
        run, is_repair = job.run, job.run.kind == "repair"
        reasons = self.reasons_to_refuse(run)
        try:
            passed = (
                operation_perform(job, job.run.state_operation) if is_repair else apply_start(job)
            )
        except Refused as refusal:
            assert reasons or is_repair, "The gate refused a run that may go ahead"
            apply_refuse(job, refusal)
            self.seen["refused"] += 1
            return False
        if not passed:
            end_canceled(job)
            return False
        assert (reasons, job.state) == ([], "running")
        self.started.append(run.pk)
        if is_repair:
            self.unaccounted_for.remove(run.state_operation.job_id)
            self.seen["repaired"] += 1
        else:
            self.unaccounted_for.add(job.pk)
        return True

    def reasons_to_refuse(self, run):
        holds = {
            "no quorum": len(self.approvals[run.pk] & self.grants.keys()) < 2,
            "called off": run.pk in self.called_off,
            "started before": run.pk in self.started,
        }
        if run.kind == "plan":
            running = set(Job.objects.filter(state="running").values_list("pk", flat=True))
            holds["newer plan"] = run.pk != max(self.planned_with)
            holds["other inputs"] = self.planned_with[run.pk] != self.variable
            holds["unrecovered state"] = bool(self.unaccounted_for - running)
        return [reason for reason, it_holds in holds.items() if it_holds]


@pytest.mark.slow
def test_no_order_of_events_gets_a_run_past_the_gate_or_strands_it(cast, stack, request):
    seen = Counter()
    run_state_machine_as_test(
        lambda: Lifecycle(cast, stack, seen),
        settings=settings(
            max_examples=100 if request.config.option.full else 10,
            stateful_step_count=10,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert seen["applied"]


def test_the_model_agrees_on_the_turns_that_chance_may_miss(cast, stack):
    seen = Counter()
    machine = Lifecycle(cast, stack, seen)
    machine.let_everyone_approve()
    machine.revoke_role_for_a_while("apply_queued", "approver1")
    machine.withdraw("apply_queued", 0, "approver2")
    machine.expire_lease("apply_queued", worker_lives=True)
    machine.wake_a_worker_that_lost_its_lease(None)
    machine.expire_lease("applying", worker_lives=True)
    machine.wake_a_worker_that_lost_its_lease(None)
    machine.change_a_variable("apply_queued")
    machine.expire_lease("applying", worker_lives=False)
    machine.call_off("applying", 0, "cancel")
    machine.fail(None, exit_code=1)
    machine.teardown()
    assert {"refused", "stale", "interrupted", "repaired", "applied", "failed"} <= seen.keys()
