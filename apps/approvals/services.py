"""Approving, rejecting, withdrawing, and asking for the apply."""

from collections.abc import Collection, Iterable, Sequence
from copy import copy
from typing import NamedTuple

from django.db import transaction
from django.db.models import prefetch_related_objects
from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals import gate
from apps.approvals.confirming import require_confirmed
from apps.approvals.due import due_status, move_if_due
from apps.approvals.models import Decision
from apps.approvals.orders import environment_order, order_use_up
from apps.approvals.present import Present
from apps.approvals.quorum import Quorum, active_approvals, quorum_of, quorums_of, requesters_of
from apps.approvals.triggers import REQUEST, Trigger
from apps.core.actor import PORTAL, Actor
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound, PortalError, validate
from apps.runs.jobs import job_enqueue, job_stop
from apps.runs.lifecycle import WAITING, Status
from apps.runs.models import Job, Run
from apps.runs.selectors import active_job
from apps.runs.transitions import (
    deciding,
    require_can_become,
    run_lock,
    run_record,
    run_transition,
)
from apps.signon.rules import require_proof
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stacks_locked

# What the checks of an approval read through a run.
_READ_BY_CHECKS = (
    *("sealed_plan", "co_requesters"),
    *("stack__cloud_identity", "stack__exemptions", "stack__upstreams"),
    "stack__environment__approval_rule",
)


class Signature(NamedTuple):
    run: int
    digest: str
    acknowledge: Sequence[str] = ()


def require_may_approve(access: Access, run: Run, quorum: Quorum | None = None) -> None:
    """Pages call this too, to say why their button is disabled."""
    _require_approver(access, run)
    if access.actor.user_id == run.requester_id:
        raise Forbidden("You asked for this run, so others must approve it.", code="own_run")
    if access.actor.user_id in requesters_of(run):
        raise Forbidden(why_co_requester_cannot(run), code="own_run")
    if not run.is_waiting:
        raise Conflict(
            f"Run {run.pk} cannot be approved: its status is “{run.get_status_display()}”. "
            f"{run.error}".strip(),
            code="wrong_status",
        )
    if access.actor.user_id in (quorum or quorum_of(run)).approver_ids:
        raise Conflict("You have already approved this run.", code="already_approved")
    require_confirmed(access.actor)
    require_proof(access.actor, run.stack.environment)


def why_co_requester_cannot(run: Run) -> str:
    if run.requester_is_person:
        return (
            f"You have had a way into the account {run.requester_name}, which was not confirmed "
            "when it asked for this run. Others must approve it."
        )
    return (
        f"You made the token with which {run.requester_name} asked for this run, so others must "
        "approve it."
    )


def run_approve(
    *, actor: Actor, run: Run, digest: str, acknowledge: Iterable[str] = (), reason: str = ""
) -> Run:
    signature = Signature(run.pk, digest, list(acknowledge))
    if refusal := runs_approve(actor=actor, signatures=[signature], reason=reason)[0]:
        raise refusal
    return Run.objects.select_related("stack__environment", "stack__repository").get(pk=run.pk)


@transaction.atomic
def runs_approve(
    *, actor: Actor, signatures: Sequence[Signature], reason: str
) -> list[PortalError | None]:
    """The refusal of each signature, if any. Their stacks stay locked meanwhile, so give few."""
    runs = _runs_lock([signature.run for signature in signatures])
    waiting = [run for run in runs.values() if run.is_waiting]
    access, quorums, present = Access(actor), quorums_of(runs.values()), Present(waiting)
    # An approval changes none of these, so they serve both before and after it.
    staleness = {run.pk: gate.staleness_checks(run, present) for run in waiting}
    checks = {pk: [gate.quorum_check(quorums[pk]), *staleness[pk]] for pk in staleness}

    def sign(signature: Signature) -> Decision | PortalError:
        if signature.run not in runs:
            return NotFound("The stack has been deleted.")
        run = copy(runs[signature.run])
        if run.is_waiting:
            move_if_due(run, checks[run.pk])
        try:
            return _approve(access, run, quorums[run.pk], signature, reason)
        except PortalError as refusal:
            return refusal

    # Before any event: saving a decision locks its user's row, and the audit chain comes last.
    results = list(map(sign, signatures))
    for run in waiting:
        _move_as_due(actor=PORTAL, run=run, checks=checks[run.pk])
    for signature, result in zip(signatures, results, strict=True):
        if isinstance(result, Decision):
            _decision_record(actor=actor, run=runs[signature.run], decision=result)
        elif not isinstance(result, NotFound):
            details = {"code": result.code, "detail": result.detail}
            run = runs[signature.run]
            run_record(actor=actor, action="approval.refused", run=run, details=details)
    signed = [runs[each.run_id] for each in results if isinstance(each, Decision)]
    for pk, quorum in quorums_of(signed).items():
        run, was_lacking = runs[pk], runs[pk].status == Status.NEEDS_APPROVAL
        _move_as_due(actor=actor, run=run, checks=[gate.quorum_check(quorum), *staleness[pk]])
        if was_lacking and run.status == Status.APPROVED:
            environment_order(run)
    return [None if isinstance(each, Decision) else each for each in results]


def run_reject(*, actor: Actor, run: Run, reason: str) -> Run:
    with deciding(actor=actor, run=run, action="rejection") as run:
        _require_approver(Access(actor), run)
        require_can_become(run, Status.REJECTED, "rejected")
        if not reason.strip():
            raise Invalid("Say why, so that the requester knows what to change.", field="reason")
        active_approvals(run).filter(user=actor.user_id).update(withdrawn_at=timezone.now())
        rejection = _decide(actor=actor, run=run, approves=False, acknowledged=[], reason=reason)
        _decision_record(actor=actor, run=run, decision=rejection)
        job_stop(run)
        run_transition(actor=actor, run=run, to=Status.REJECTED)
    return run


def approval_withdraw(*, actor: Actor, run: Run) -> Run:
    with deciding(actor=actor, run=run, action="withdrawal") as run:
        Access(actor).require(Role.VIEWER, run.stack)
        if not run.is_undecided:
            raise Conflict("It is too late to withdraw: this run has started or ended.")
        mine = active_approvals(run).filter(user=actor.user_id)
        if not mine.update(withdrawn_at=timezone.now()):
            raise Conflict("You have no approval on this run.")
        run_record(actor=actor, action="approval.withdrawn", run=run, details={})
        _settle(actor=actor, run=run)
    return run


def apply_request(*, actor: Actor, run: Run, digest: str) -> Run:
    return apply_queue(actor=actor, run=run_refresh(run), digest=digest, trigger=REQUEST)


def apply_queue(*, actor: Actor, run: Run, digest: str, trigger: Trigger) -> Run:
    """For a run that has just been refreshed."""
    with deciding(actor=actor, run=run, action="apply") as run:
        Access(actor).require(Role.OPERATOR, run.stack)
        if run.is_waiting:
            require_digest(run, digest)
            if failure := gate.decisive_failure(gate.database_checks(run)):
                raise Conflict(failure.problem or "", code=f"gate_{failure.rule.key}")
        require_can_become(run, Status.APPLY_QUEUED, "applied")
        if active_job(run):
            raise Conflict("An earlier attempt is still stopping. Try again in a moment.")
        run.worker_checks.all().delete()
        order_use_up(run)
        note, details = trigger.note(actor.name), trigger.details(actor.name)
        run_transition(actor=actor, run=run, to=Status.APPLY_QUEUED, note=note, details=details)
        job_enqueue(run, Job.Phase.APPLY)
    return run


def run_refresh(run: Run) -> Run:
    """Bring a waiting run's status in line with the gate: inputs, roles and the clock all move."""
    if not run.is_waiting or due_status(_status_checks(run))[0] == run.status:
        return run
    with transaction.atomic():
        run = run_lock(run)
        _settle(actor=PORTAL, run=run)
    return run


def earlier_runs_supersede(run: Run) -> None:
    """Now that this plan is ready. The caller holds the lock."""
    waiting = run.stack.runs.filter(kind=Run.Kind.PLAN, status__in=WAITING, pk__lt=run.pk)
    for earlier in waiting if run.ready_at else ():
        run_transition(actor=PORTAL, run=earlier, to=Status.STALE, note=gate.superseded_by(run))


def _runs_lock(run_ids: Collection[int]) -> dict[int, Run]:
    """Like `run_lock`, with what the checks will read. It lacks those that have been deleted."""
    chosen = Run.objects.filter(pk__in=run_ids)
    stacks = {stack.pk: stack for stack in stacks_locked().filter(pk__in=chosen.values("stack"))}
    runs = list(chosen.filter(stack__in=stacks))
    for run in runs:
        run.stack = stacks[run.stack_id]
    prefetch_related_objects(runs, *_READ_BY_CHECKS)
    return {run.pk: run for run in runs}


def _approve(
    access: Access, run: Run, quorum: Quorum, signature: Signature, reason: str
) -> Decision:
    require_may_approve(access, run, quorum)
    require_digest(run, signature.digest)
    rules = quorum.review_rules
    if missing := sorted(set(rules) - set(signature.acknowledge)):
        raise Invalid(
            f"Acknowledge these findings to approve: {', '.join(missing)}.",
            field="acknowledge",
            code="unacknowledged",
        )
    if rules and not reason.strip():
        raise Invalid("Give a reason for accepting the findings.", field="reason")
    given = _decide(actor=access.actor, run=run, approves=True, acknowledged=rules, reason=reason)
    quorum.decisions.append(given)  # In case the same run is signed twice.
    return given


def _status_checks(run: Run) -> list[gate.Check]:
    return [gate.quorum_check(quorum_of(run)), *gate.staleness_checks(run, Present([run]))]


def _settle(*, actor: Actor, run: Run) -> None:
    if run.is_undecided:
        _move_as_due(actor=actor, run=run, checks=_status_checks(run))


def _move_as_due(*, actor: Actor, run: Run, checks: list[gate.Check]) -> None:
    status, note = due_status(checks)
    if status != run.status and (run.is_waiting or status != Status.APPROVED):
        if status != Status.APPROVED:
            job_stop(run)
        run_transition(actor=actor, run=run, to=status, note=note)


def _require_approver(access: Access, run: Run) -> None:
    access.require(Role.APPROVER, run.stack)
    if not access.actor.is_person:
        raise Forbidden("Only people can approve or reject a run.")


def require_digest(run: Run, digest: str) -> None:
    if not run.digest or digest != run.digest:
        raise Conflict(
            "That digest is not this run's. Reload the run and review what it shows now.",
            code="wrong_digest",
        )


def _decide(
    *, actor: Actor, run: Run, approves: bool, acknowledged: list[str], reason: str
) -> Decision:
    assert actor.user_id is not None
    decision = Decision(
        run=run,
        user_id=actor.user_id,
        user_name=actor.name,
        approves=approves,
        digest=run.digest,
        acknowledged=acknowledged,
        reason=reason.strip(),
    )
    validate(decision, exclude=("run", "user"))
    decision.save()
    return decision


def _decision_record(*, actor: Actor, run: Run, decision: Decision) -> None:
    details = {name: getattr(decision, name) for name in ("digest", "acknowledged", "reason")}
    action = "approval.given" if decision.approves else "rejection.given"
    run_record(actor=actor, action=action, run=run, details=details)
