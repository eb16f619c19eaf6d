"""What people do with runs: ask for one, and stop one."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Role
from apps.accounts.openings import people_behind
from apps.core.actor import PORTAL, Actor
from apps.core.errors import Conflict, Forbidden, Invalid, validate
from apps.runs.jobs import job_enqueue, job_stop
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.selectors import active_job
from apps.runs.transitions import (
    deciding,
    require_can_become,
    run_lock,
    run_record,
    run_transition,
)
from apps.stacks.git_input import checking
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import require_not_archived, stack_lock_as
from iacportal import git

MAX_REPLACE_ADDRESSES = 100


@transaction.atomic
def plan_request(
    *,
    actor: Actor,
    stack: Stack,
    mode: str = Run.Mode.NORMAL,
    replace: Sequence[str] = (),
    ref: str = "",
    reason: str = "",
    emergency: bool = False,
    targets: Sequence[str] = (),
    generate_config: bool = False,
) -> Run:
    """Plan the head of the tracked branch, or preview any other `ref`."""
    stack = stack_lock_as(actor=actor, role=Role.OPERATOR, stack=stack)
    with checking("ref"):
        ref = git.clean_ref(ref) if ref.strip() not in ("", stack.branch) else ""
    run = Run(
        stack=stack,
        kind=Run.Kind.PREVIEW if ref or generate_config else Run.Kind.PLAN,
        mode=mode,
        replace=_addresses(replace, "replace"),
        targets=_addresses(targets, "targets"),
        is_emergency=emergency,
        generates_config=generate_config,
        ref=ref,
        reason=reason.strip(),
    )
    _require_options_agree(run)
    run_open(actor=actor, run=run)
    job_enqueue(run, Job.Phase.PLAN)
    return run


def run_open(*, actor: Actor, run: Run) -> None:
    """Save a new run. The caller has locked its stack and checked the actor's role."""
    require_not_archived(run.stack)
    run.requester_id, run.requester_name = actor.user_id, actor.name
    run.requester_is_person = actor.is_person
    run.required_approvals = run.stack.environment.required_approvals
    if run.is_emergency and not actor.is_person:
        raise Forbidden("Only a person can declare an emergency.")
    if run.is_emergency and not run.reason:
        raise Invalid("Say what the emergency is.", field="reason")
    validate(run)
    run.save()
    co_requesters_record(run, actor)
    run.transitions.create(status=run.status, actor_name=actor.name)
    details = {name: getattr(run, name) for name in ("kind", "mode", "replace", "ref", "reason")}
    if run.is_emergency:
        details["emergency"] = True
    if run.is_uploaded:
        details["uploaded"] = True
    if run.is_emergency or run.targets:
        details["targets"] = run.targets
    run_record(actor=actor, action="run.requested", run=run, details=details)


def co_requesters_record(run: Run, requester: Actor) -> None:
    run.co_requesters.add(*people_behind(requester) - {requester.user_id})


def run_cancel(*, actor: Actor, run: Run) -> Run:
    """A running engine is interrupted once, and the run ends when it has saved its state."""
    with deciding(actor=actor, run=run, action="cancel") as run:
        Access(actor).require(Role.OPERATOR, run.stack)
        require_can_become(run, Status.CANCELED, "canceled")
        job = active_job(run)
        if job and run.status not in (Status.QUEUED, Status.APPLY_QUEUED):
            if not job.cancel_requested_at:
                job.set(cancel_requested_at=timezone.now())
                run_record(actor=actor, action="run.cancel_requested", run=run, details={})
        else:
            job_stop(run)
            run_transition(actor=actor, run=run, to=Status.CANCELED)
    return run


@transaction.atomic
def run_withdraw(*, run: Run, note: str) -> None:
    """Cancel a run that has been overtaken, unless it has started."""
    run = run_lock(run)
    if run.status == Status.QUEUED:
        job_stop(run)
        run_transition(actor=PORTAL, run=run, to=Status.CANCELED, note=note)


def run_discard(*, actor: Actor, run: Run) -> Run:
    """Throw away a plan that is waiting for people."""
    with deciding(actor=actor, run=run, action="discard") as run:
        Access(actor).require(Role.OPERATOR, run.stack)
        require_can_become(run, Status.DISCARDED, "discarded")
        run_transition(actor=actor, run=run, to=Status.DISCARDED)
    return run


def run_kill(*, actor: Actor, run: Run) -> Run:
    """End an engine that ignores a cancel. An apply loses whatever it has not yet saved."""
    with deciding(actor=actor, run=run, action="kill") as run:
        Access(actor).require(Role.OPERATOR, run.stack)
        job = active_job(run)
        if job is None or job.cancel_requested_at is None:
            raise Conflict("Only a running job that has been canceled first can be killed.")
        job.set(kill_requested_at=timezone.now())
        run_record(actor=actor, action="run.kill_requested", run=run, details={})
    return run


def _require_options_agree(run: Run) -> None:
    if run.replace and run.mode != Run.Mode.NORMAL:
        raise Invalid("Only a normal plan can replace resources.", field="replace")
    if run.generates_config and run.mode != Run.Mode.NORMAL:
        raise Invalid("Only a normal plan can generate configuration.", field="generate_config")
    # A refresh applies no code, so its targets leave none out.
    if run.targets and not (run.is_emergency or run.mode == Run.Mode.REFRESH_ONLY):
        message = "Targets leave part of the code unapplied, so only an emergency may have them."
        raise Invalid(message, field="targets")
    if run.is_emergency and not run.traits.is_approved:
        raise Invalid("A preview is never applied, so it is no emergency.", field="emergency")


def _addresses(addresses: Sequence[str], field: str) -> list[str]:
    addresses = [address.strip() for address in addresses if address.strip()]
    if len(addresses) > MAX_REPLACE_ADDRESSES:
        raise Invalid(f"Name at most {MAX_REPLACE_ADDRESSES} resources.", field=field)
    for address in addresses:
        if "." not in address or len(address) > 1000 or not address.isprintable():
            raise Invalid(
                f"{address[:80]!r} is not a resource address like aws_instance.web[0].", field=field
            )
    return addresses
