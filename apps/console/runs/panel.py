"""How far a run has come, and what one person can do about it."""

from datetime import datetime
from typing import NamedTuple

from django.db.models import Exists, OuterRef
from django.utils.functional import cached_property

from apps.accounts.models import Opening, Role
from apps.approvals import gate
from apps.approvals.again.offers import Offer, offer_to
from apps.approvals.due import move_if_due
from apps.approvals.emergencies import awaits_review
from apps.approvals.models import Decision
from apps.approvals.quorum import (
    Quorum,
    counted_at_start,
    quorum_of,
    requesters_of,
)
from apps.approvals.rejections import Rejection, earlier_rejections
from apps.console.runs import buttons
from apps.console.runs.activity import JobActivity
from apps.console.runs.credentials import credentials_of
from apps.console.runs.diagnosis import diagnosis_of, link_for
from apps.console.runs.later import Later
from apps.console.runs.loading import run_to_show
from apps.console.runs.related import Related
from apps.console.shared.badge_styles import BadgeStyle, status_style
from apps.promotions.standing import Standing, standing_of
from apps.repairs.services import repair_needed
from apps.runs.hosts import RunHost, hosts_of
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run, Transition
from apps.runs.queue import jobs_ahead
from apps.runs.selectors import jobs_of, newer_plan, plan_under_way
from apps.runs.stopping import canceler_of, killer_of
from apps.stacks.permissions import Access, people_with
from apps.verification.selectors import verification_of
from iacportal.tf.diagnosis import Diagnosis


class _Approver(NamedTuple):
    pk: int
    username: str
    is_unconfirmed: bool


class RunPanel:
    """A waiting run is shown in the status that it is due.

    The rest is read when first asked for, so that a poll pays only for what it shows.
    """

    def __init__(self, run: Run, access: Access) -> None:
        self.run, self._access = run, access
        self._user_id = access.actor.user_id
        self.due = move_if_due(run, self.checks) if run.is_waiting else None

    @classmethod
    def of(cls, access: Access, run_id: int) -> "RunPanel":
        return cls(run_to_show(access, run_id), access)

    @cached_property
    def related(self) -> Related:
        return Related(self.run, self._access)

    @cached_property
    def later(self) -> Later:
        return Later(self.run)

    @cached_property
    def promotion(self) -> Standing | None:
        is_open = self.run.is_waiting or self.run.status == Status.BLOCKED
        return standing_of(self._access, self.run) if is_open else None

    @cached_property
    def verdict(self) -> str | None:
        return verification_of(self.run)

    @property
    def style(self) -> BadgeStyle:
        return status_style(self.run.status, self.verdict)

    # The work

    @cached_property
    def jobs(self) -> list[Job]:
        return jobs_of(self.run)

    @cached_property
    def hosts(self) -> list[RunHost]:
        return hosts_of(self.jobs)

    @property
    def active_job(self) -> Job | None:
        return next((job for job in self.jobs if job.state in Job.ACTIVE_STATES), None)

    @property
    def activities(self) -> list[JobActivity]:
        """The plan, and the latest attempt to apply it."""
        latest = {job.phase: job for job in self.jobs}
        return [JobActivity(job) for job in latest.values() if job.steps]

    @property
    def started_at(self) -> datetime | None:
        return next((job.apply_started_at for job in self.jobs if job.apply_started_at), None)

    @cached_property
    def job_ahead(self) -> Job | None:
        if (job := self.active_job) is None or job.state != Job.State.QUEUED:
            return None
        job.stack = self.run.stack  # Saves a query in each poll.
        return jobs_ahead(job).first()

    @property
    def is_live(self) -> bool:
        return self.run.ended_at is None or self.active_job is not None

    @property
    def log_matters(self) -> bool:
        return self.run.is_working or self.run.status in (Status.FAILED, Status.INTERRUPTED)

    @cached_property
    def transitions(self) -> list[Transition]:
        transitions = [*self.run.transitions.all(), *filter(None, [self.due])]
        # Older runs have the worker here, which only saw the engine stop.
        if (
            transitions
            and self.run.status == Status.CANCELED
            and (canceler := canceler_of(self.run))
        ):
            transitions[-1].actor_name = canceler.name
        return transitions

    @property
    def killer(self) -> str:
        was_killed = any(job.kill_requested_at for job in self.jobs)
        return killer.name if was_killed and (killer := killer_of(self.run)) else ""

    @cached_property
    def newer_plan(self) -> Run | None:
        run = self.run
        return (newer_plan(run) or plan_under_way(run)) if run.traits.applies_plan else None

    @cached_property
    def stack_needs_repair(self) -> bool:
        return repair_needed(self.run.stack) is not None

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        return diagnosis_of(self.run)

    @property
    def diagnosis_link(self) -> tuple[str, str] | None:
        return link_for(self.run, self.diagnosis) if self.diagnosis else None

    # The people

    @cached_property
    def quorum(self) -> Quorum:
        return quorum_of(self.run)

    @property
    def decisions(self) -> list[Decision]:
        return self.quorum.decisions

    @cached_property
    def decisions_explained(self) -> list[tuple[Decision, str]]:
        """Each with why it does not count. A role lost after the apply changes nothing."""
        if self.started_at:
            counted = set(counted_at_start(self.run))
            passed_over = (d for d in self.decisions if d.is_active_approval and d not in counted)
            why = dict.fromkeys(passed_over, "no longer qualified when the apply started")
        else:
            why = dict(self.quorum.discounted)
        return [(decision, why.get(decision, "")) for decision in self.decisions]

    @property
    def rejection(self) -> Decision | None:
        return next((decision for decision in self.decisions if not decision.approves), None)

    @cached_property
    def earlier_rejections(self) -> list[Rejection]:
        return earlier_rejections(self.run)

    @cached_property
    def again(self) -> Offer | None:
        may_repeat = getattr(self.run, "has_earlier_code", True) and self.may_decide
        return offer_to(self._access, self.run) if may_repeat else None

    @property
    def possible_approvers(self) -> list[str]:
        return [each.username for each in self._people_left if not each.is_unconfirmed]

    @property
    def unconfirmed_approvers(self) -> list[str]:
        return [each.username for each in self._people_left if each.is_unconfirmed]

    @property
    def lacks_approvers(self) -> bool:
        missing = max(self.quorum.required - len(self.quorum.counted), self.quorum.lacks_outsider)
        return len(self._people_left) < missing

    @cached_property
    def _people_left(self) -> list[_Approver]:
        taken = self._requester_ids | self.quorum.approver_ids
        people = people_with(Role.APPROVER, self.run.stack).exclude(pk__in=taken)
        is_unconfirmed = Exists(Opening.objects.filter(user=OuterRef("pk")))
        return list(map(_Approver._make, people.values_list("pk", "username", is_unconfirmed)))

    @cached_property
    def _requester_ids(self) -> set[int]:
        return requesters_of(self.run)

    # The gate

    @cached_property
    def checks(self) -> list[gate.Check]:
        return gate.checklist(self.run, self.quorum)

    @property
    def code_checked_at(self) -> datetime | None:
        passed = (check for check in self.checks if check.rule == gate.CODE and not check.problem)
        return next((check.checked_at for check in passed), None)

    @property
    def review_rules(self) -> list[str]:
        return self.quorum.review_rules

    @cached_property
    def credentials(self) -> list[str]:
        return credentials_of([self.run.stack])[self.run.stack]

    # The buttons

    @property
    def is_operator(self) -> bool:
        return self._access.can(Role.OPERATOR, self.run.stack)

    @property
    def is_approver(self) -> bool:
        return self._access.can(Role.APPROVER, self.run.stack)

    @property
    def is_unconfirmed(self) -> bool:
        return any(each.is_unconfirmed for each in self._people_left if each.pk == self._user_id)

    @property
    def has_approved(self) -> bool:
        return self._user_id in self.quorum.approver_ids

    @property
    def may_decide(self) -> bool:
        return (
            self.run.is_undecided
            and self.is_approver
            and self._user_id not in self._requester_ids
            and not self.has_approved
        )

    @cached_property
    def why_not_approve(self) -> str:
        return buttons.why_not_approve(self._access, self.run, self.quorum)

    @cached_property
    def awaits_review(self) -> bool:
        return awaits_review(self.run)

    @cached_property
    def why_not_review(self) -> str:
        return buttons.why_not_review(self._access, self.run)

    @cached_property
    def why_not_apply(self) -> str:
        return buttons.why_not_apply(self._access, self.run, self.checks)

    @property
    def final_step(self) -> str:
        """What the button that carries the run out is called."""
        if not self.run.traits.is_rehearsed:
            return "Apply"
        return "Write the state" if self.run.state_operation.writes_state else "Release the lock"

    @property
    def way_to_stop(self) -> str:
        if (job := self.active_job) and job.cancel_requested_at:
            return "" if job.kill_requested_at else "kill"
        if self.run.can_become(Status.DISCARDED):
            return "discard"
        return "cancel" if self.run.can_become(Status.CANCELED) else ""
