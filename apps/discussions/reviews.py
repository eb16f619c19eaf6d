"""Asking named approvers to look at a run. It changes neither who may approve nor how many must."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery

from apps.accounts.models import Role, User
from apps.approvals.confirming import unconfirmed_ids
from apps.approvals.models import Decision
from apps.approvals.quorum import active_approvals, requesters_of
from apps.approvals.services import run_refresh
from apps.core.actor import Actor
from apps.core.errors import Conflict, Forbidden, Invalid
from apps.discussions.models import ReviewRequest
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.transitions import run_lock, run_record
from apps.stacks.permissions import Access, is_granted, people_with

REQUESTED = "review.requested"

_CANDIDATES_NAMED = 12


def could_approve(run: Run) -> QuerySet[User]:
    """Whose approval it lacks, and would count."""
    approved = active_approvals(run).values_list("user", flat=True)
    barred = {*requesters_of(run), *approved, *unconfirmed_ids()}
    return people_with(Role.APPROVER, run.stack).exclude(pk__in=barred)


def may_ask(access: Access, run: Run) -> bool:
    """Where no person asked for the run, any operator looks after it."""
    if access.actor.user_id == run.requester_id:
        return True
    return not run.requester_is_person and access.can(Role.OPERATOR, run.stack)


def open_requests() -> QuerySet[ReviewRequest]:
    """Those whose run still waits for that person's decision."""
    theirs = Decision.objects.filter(run=OuterRef("run"), user=OuterRef("approver"))
    return ReviewRequest.objects.filter(
        ~Exists(theirs.filter(withdrawn_at=None)),
        is_granted(Role.APPROVER, user="approver", stack="run__stack"),
        run__status=Status.NEEDS_APPROVAL,
        approver__is_active=True,
    )


def asker_of(access: Access) -> Subquery:
    """On runs: the name of whoever waits for this person's review, or null."""
    asked = open_requests().filter(run=OuterRef("pk"), approver=access.actor.user_id)
    return Subquery(asked.order_by().values("asked_by"))


def review_request(*, actor: Actor, run: Run, approvers: Collection[str]) -> None:
    """All of them or none. Someone who has been asked already is not told again."""
    access = Access(actor)
    access.require(Role.VIEWER, run.stack)
    if not may_ask(access, run):
        who = run.requester_name if run.requester_is_person else "an operator"
        raise Forbidden(f"Only {who} can ask for a review of this run.")
    run_refresh(run)
    with transaction.atomic():
        run = run_lock(run)
        if run.status != Status.NEEDS_APPROVAL:
            raise Conflict(
                f"Run {run.pk} does not wait for approval: its status is "
                f"“{run.get_status_display()}”.",
                code="wrong_status",
            )
        asked = set(ReviewRequest.objects.filter(run=run).values_list("approver", flat=True))
        if new := [user for user in _approvers_named(run, approvers) if user.pk not in asked]:
            ReviewRequest.objects.bulk_create(
                ReviewRequest(run=run, approver=user, asked_by=actor.name) for user in new
            )
            details = {"approvers": [user.username for user in new]}
            run_record(actor=actor, action=REQUESTED, run=run, details=details)


def _approvers_named(run: Run, names: Collection[str]) -> list[User]:
    """A name that is nobody's gets the same answer as any other, so it reveals no account."""
    if not names:
        raise Invalid("Choose at least one approver.", field="approvers")
    candidates = {user.username.lower(): user for user in could_approve(run)}
    for name in names:
        if name.strip().lower() not in candidates:
            others = ", ".join(map(str, list(candidates.values())[:_CANDIDATES_NAMED]))
            advice = f"You can ask {others}." if others else "Nobody is left to ask."
            raise Invalid(
                f"“{name[:150]}” cannot approve this run, or has approved it already. {advice}",
                field="approvers",
            )
    chosen = {name.strip().lower() for name in names}
    return [user for name, user in candidates.items() if name in chosen]
