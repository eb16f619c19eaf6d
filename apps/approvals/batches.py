"""The waiting plans of a batch, reviewed together. Each is still approved by itself."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import (
    Count,
    Exists,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    prefetch_related_objects,
)

from apps.accounts.models import Role
from apps.approvals.confirming import why_unconfirmed
from apps.approvals.due import AS_STORED, Recount, recount_of
from apps.approvals.models import Decision
from apps.approvals.quorum import COUNTED_FIELDS, Quorum
from apps.approvals.rejections import Rejection, plan_rejections
from apps.approvals.selectors import runs_to_approve
from apps.approvals.services import Signature as Signature
from apps.approvals.services import runs_approve, why_co_requester_cannot
from apps.core.actor import Actor
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound, PortalError
from apps.plans.grouping import Group, OddOne, grouped
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.signon.models import ApprovalRule
from apps.signon.rules import require_proof
from apps.stacks.permissions import Access

MOST_PLANS = 200
# Signed in one transaction, which shares their reads and holds up the audit log meanwhile.
_AT_ONCE = 50

_UNPROVED = "Confirm who you are in the browser first."
_UNCONFIRMED = "Another approver must confirm your account first."


class Listed(NamedTuple):
    repository: str
    commit: str
    subject: str
    plans: int
    # Any of its runs names a batch.
    run: int


@dataclass(frozen=True)
class JointReview:
    groups: list[Group]
    odd_ones: list[OddOne]
    # By run ID: its count, the rules to acknowledge, and why this person cannot approve it.
    quorums: dict[int, Quorum]
    rules: dict[int, list[str]]
    obstacles: dict[int, str]
    # By run ID: earlier rejections of the same change.
    rejections: dict[int, list[Rejection]]
    # The sign-in rules that alone keep this person from approving some plan.
    unmet_rules: list[ApprovalRule]
    # Waiting plans beyond the limit.
    left_out: int
    # The latest plan of each stack that has none waiting.
    not_waiting: list[Run]
    # Of those that were rejected. The reason may hold for the plans that still wait.
    rejected_elsewhere: list[Decision]

    @property
    def runs(self) -> list[Run]:
        in_groups = [run for group in self.groups for run in group.runs]
        return in_groups + [each.run for each in self.odd_ones]


class Outcome(NamedTuple):
    run: int
    stack: str
    refusal: PortalError | None


def batches_of(
    access: Access,
    recount: Recount = AS_STORED,
    *conditions: Q,
    statuses: Collection[str] = (Status.NEEDS_APPROVAL,),
) -> list[Listed]:
    """The commits of which several plans wait, the newest first."""
    visible = access.holds(Role.VIEWER, on="stack")
    plans = Run.objects.filter(
        visible, recount.status_in(*statuses), *conditions, kind=Run.Kind.PLAN
    )
    commits = plans.exclude(commit="").values_list("stack__repository__name", "commit")
    counted = commits.annotate(subject=Min("commit_subject"), plans=Count("pk"), run=Max("pk"))
    return list(map(Listed._make, counted.filter(plans__gt=1).order_by("-run")[:MOST_PLANS]))


def plans_of_commit(access: Access, run: Run) -> QuerySet[Run]:
    if not run.commit:
        raise Conflict(f"Run {run.pk} has not checked out a commit.", code="no_commit")
    return runs_visible(access).filter(
        kind=Run.Kind.PLAN, commit=run.commit, stack__repository=run.stack.repository_id
    )


def joint_review(access: Access, plans: QuerySet[Run]) -> JointReview:
    """Past the limit, those that wait for this person come first, so each round brings more."""
    recount = recount_of(plans.filter(status__in=WAITING).only(*COUNTED_FIELDS))
    waiting = plans.filter(pk__in=recount.quorums)
    is_mine = Exists(runs_to_approve(access, recount).filter(pk=OuterRef("pk")))
    chosen = waiting.annotate(is_mine=is_mine).order_by("-is_mine", "stack__slug")[:MOST_PLANS]
    runs = sorted(recount.moved(chosen), key=lambda each: each.stack.slug)
    prefetch_related_objects(runs, "sealed_plan", "apply_order")
    others = plans.exclude(stack__in=waiting.values("stack"))
    latest = others.order_by().values("stack").annotate(last=Max("pk")).values("last")
    groups, odd_ones = grouped(runs)
    obstacles = _obstacles(access, runs)
    open_to_me = [each for each in runs if not obstacles[each.pk]]
    unmet_rules = _unmet_rules(access, open_to_me)
    closed = {rule.environment_id for rule in unmet_rules}
    obstacles |= {each.pk: _UNPROVED for each in open_to_me if each.stack.environment_id in closed}
    not_waiting = recount.moved(plans.filter(pk__in=latest).order_by("stack__slug")[:MOST_PLANS])
    rejected = Decision.objects.filter(run__in=not_waiting, approves=False)
    return JointReview(
        groups=groups,
        odd_ones=odd_ones,
        quorums=recount.quorums,
        rules={pk: quorum.review_rules for pk, quorum in recount.quorums.items()},
        obstacles=obstacles,
        rejections=plan_rejections(runs),
        unmet_rules=unmet_rules,
        left_out=len(recount.quorums) - len(runs),
        not_waiting=not_waiting,
        rejected_elsewhere=list(rejected.select_related("run__stack")),
    )


def batch_approve(
    *, access: Access, plans: QuerySet[Run], signatures: Sequence[Signature], reason: str = ""
) -> list[Outcome]:
    """Approve some of `plans`, which they can see. One refusal does not undo or stop the others."""
    if not 0 < len(signatures) <= MOST_PLANS:
        raise Invalid(f"Choose between 1 and {MOST_PLANS} plans to approve.", field="signatures")
    chosen = plans.filter(pk__in=[each.run for each in signatures])
    slugs = dict(chosen.values_list("pk", "stack__slug"))
    known = [each for each in signatures if each.run in slugs]
    refusals: list[PortalError | None] = []
    for start in range(0, len(known), _AT_ONCE):
        refusals += _sign(access.actor, known[start : start + _AT_ONCE], reason)
    return [
        Outcome(run, slugs[run], refusals.pop(0))
        if run in slugs
        else Outcome(run, "", NotFound(f"Run {run} is no plan of this batch that you can see."))
        for run, _, _ in signatures
    ]


def _sign(actor: Actor, signatures: list[Signature], reason: str) -> list[PortalError | None]:
    try:
        return runs_approve(actor=actor, signatures=signatures, reason=reason)
    except PortalError as unreadable:
        if len(signatures) == 1:
            return [unreadable]
        # What one of them rests on cannot be read, and nothing was stored.
        return [_sign(actor, [each], reason)[0] for each in signatures]


def _unmet_rules(access: Access, runs: list[Run]) -> list[ApprovalRule]:
    rules = ApprovalRule.objects.filter(environment__in={run.stack.environment_id for run in runs})
    unmet = []
    for rule in rules.select_related("environment").order_by("environment__slug"):
        try:
            require_proof(access.actor, rule.environment)
        except Forbidden:
            unmet.append(rule)
    return unmet


def _obstacles(access: Access, runs: list[Run]) -> dict[int, str]:
    """Those that show without running each plan's gate. `runs_approve` has the last word."""
    user_id = access.actor.user_id
    active = Decision.objects.filter(run__in=runs, user=user_id, withdrawn_at=None)
    approved = set(active.values_list("run", flat=True))
    asked = Run.co_requesters.through.objects.filter(run__in=runs, user=user_id)
    co_requested = set(asked.values_list("run", flat=True))
    unconfirmed = _UNCONFIRMED if why_unconfirmed(access.actor) else ""

    def obstacle(run: Run) -> str:
        if run.pk in approved:
            return "You have approved it."
        if not (access.actor.is_person and access.can(Role.APPROVER, run.stack)):
            return "You are not an approver of this stack."
        if run.requester_id == user_id:
            return "You asked for it, so others must approve."
        return why_co_requester_cannot(run) if run.pk in co_requested else unconfirmed

    return {run.pk: obstacle(run) for run in runs}
