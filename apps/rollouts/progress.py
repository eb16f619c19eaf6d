"""Where each plan of a batch stands. It is worked out from the runs, and never stored."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from django.db import models
from django.db.models import Max, Q

from apps.approvals.orders import waits_for_its_time, was_canceled_since
from apps.audit.models import Event, Follower
from apps.rollouts.models import Batch, Member
from apps.rollouts.ordering import Order
from apps.rollouts.selectors import DONE
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.verification.models import Verification
from apps.verification.selectors import verdicts_of

# The follower of the audit log that plans an applied stack's readers again.
REPLANNER = "downstream"


class Stage(models.TextChoices):
    PLANNING = "planning", "planning"
    NEEDS_APPROVAL = "needs_approval", "to approve"
    APPROVED = "approved", "approved"
    APPLYING = "applying", "applying"
    DONE = "done", "done"
    # Its apply failed, was refused, or did not pass verification.
    FAILED = "failed", "failed"
    # Its plan came to nothing before any apply.
    DROPPED = "dropped", "cannot be applied"


_STAGES: dict[str, Stage] = {
    **dict.fromkeys((Status.QUEUED, Status.PLANNING), Stage.PLANNING),
    Status.NEEDS_APPROVAL: Stage.NEEDS_APPROVAL,
    Status.APPROVED: Stage.APPROVED,
    **dict.fromkeys((Status.APPLY_QUEUED, Status.APPLYING, Status.VERIFYING), Stage.APPLYING),
    **dict.fromkeys(DONE, Stage.DONE),
}
TURNED_DOWN = (Status.REJECTED, Status.DISCARDED)


@dataclass
class Place:
    run: Run
    stage: Stage
    # Why the gate would not queue its apply.
    refusal: str = ""
    # It has failed since the batch was last started.
    is_new_failure: bool = False
    # The batch's starter is no operator of it, or someone has called its apply off since.
    is_left_out: bool = False
    # It has been applied, and its readers have yet to be planned again.
    is_settling: bool = False
    # The stacks of the batch that go first and are not done, and those of them that are stuck.
    waits_for: list[str] = field(default_factory=list)
    held_by: list[str] = field(default_factory=list)
    # One of those must also go after it.
    is_in_circle: bool = False

    @property
    def is_ready(self) -> bool:
        if self.stage != Stage.APPROVED or self.waits_for or self.is_left_out:
            return False
        return not waits_for_its_time(self.run)

    @property
    def is_pending(self) -> bool:
        """It can still be applied, given approvals and time alone."""
        if self.stage == Stage.APPLYING or self.is_settling:
            return True
        if self.stage in (Stage.DONE, Stage.FAILED) or self.held_by or self.is_left_out:
            return False
        # An upstream's apply may yet bring it a new plan.
        return self.stage != Stage.DROPPED or (
            bool(self.waits_for) and self.run.status not in TURNED_DOWN
        )


def is_left_out(batch: Batch, run: Run) -> bool:
    is_called_off = batch.is_applying and was_canceled_since(run, batch.started_at)
    return is_called_off or batch.leaves_out(run.stack_id)


def places_in(batch: Batch, *conditions: Q) -> list[Place]:
    """Of its members, in the order of applying."""
    # Before the members, so that they have every new plan that was made up to this point.
    replanned_to = Follower.objects.filter(name=REPLANNER).values_list("sequence").first() or (0,)
    chosen = batch.members.filter(*conditions)
    members = list(chosen.select_related("run__stack__environment", "run__apply_order"))
    return _places(batch, members, Order(), replanned_to[0])


def places_among(runs: Iterable[Run], order: Order) -> list[Place]:
    """As they would stand in a batch that nobody has started."""
    members = [Member(run=run, stack_id=run.stack_id) for run in runs]
    return _places(Batch(), members, order, None)


def _places(
    batch: Batch, members: list[Member], order: Order, replanned_to: int | None
) -> list[Place]:
    runs = [member.run for member in members]
    verdicts, attempts = verdicts_of(runs), _last_attempts(runs)
    places = {
        member.run.stack.slug: _place(
            batch, member, attempts.get(member.run.pk), verdicts.get(member.run.pk)
        )
        for member in members
    }
    if replanned_to is not None and (read := order.read_by(places) & places.keys()):
        applied = Event.objects.filter(sequence__gt=replanned_to, action="run.applied")
        unseen = applied.filter(run_id__in=[places[slug].run.pk for slug in read])
        run_ids = set(unseen.values_list("run_id", flat=True))
        for place in places.values():
            place.is_settling = place.stage == Stage.DONE and place.run.pk in run_ids
    return _ordered(places, order)


def _last_attempts(runs: Collection[Run]) -> dict[int, datetime]:
    """When each run's last apply ended. One that was called off in the queue is no attempt."""
    jobs = Job.objects.filter(run__in=runs, phase=Job.Phase.APPLY, ended_at__isnull=False)
    tried = jobs.exclude(Q(claimed_at=None) | Q(state=Job.State.CANCELED, apply_started_at=None))
    return dict(tried.order_by().values_list("run").annotate(Max("ended_at")))


def _place(batch: Batch, member: Member, attempt: datetime | None, verdict: str | None) -> Place:
    run = member.run
    place = Place(run, _STAGES.get(run.status, Stage.DROPPED))
    place.is_left_out = is_left_out(batch, run)
    tried_at = max(filter(None, (attempt, member.refused_at)), default=None)
    is_new = bool(tried_at and batch.started_at and tried_at >= batch.started_at)
    if run.is_waiting:
        # It was sent back unused. Starting the batch again gives it another try.
        has_failed = is_new
        place.refusal = member.refusal if is_new and tried_at == member.refused_at else ""
    elif place.stage == Stage.DROPPED:
        has_failed = attempt is not None
    else:
        has_failed = verdict == Verification.Verdict.FAILED
    if has_failed:
        place.stage, place.is_new_failure = Stage.FAILED, is_new
    return place


def _ordered(places: dict[str, Place], order: Order) -> list[Place]:
    before = {slug: order.before(slug) & places.keys() for slug in places}
    # A stack has more before it than any of those have, so they are all judged first.
    slugs = sorted(places, key=lambda slug: (len(before[slug]), slug))
    undone = {s for s, place in places.items() if place.stage != Stage.DONE or place.is_settling}
    for slug in slugs:
        place = places[slug]
        place.waits_for = sorted(before[slug] & undone)
        circle = {
            first
            for first in place.waits_for
            if slug in before[first] and places[first].stage not in (Stage.APPLYING, Stage.DONE)
        }
        place.is_in_circle = bool(circle)
        place.held_by = [s for s in place.waits_for if s in circle or not places[s].is_pending]
    return [places[slug] for slug in slugs]
