"""Getting a stack going again after an apply that died, with the same quorum as a change."""

import uuid

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals import gate
from apps.approvals.starting import Refused, apply_start
from apps.core.actor import WORKER, Actor
from apps.core.errors import Conflict, Invalid, PortalError
from apps.plans.selectors import sealed_plan_of
from apps.repairs.models import Repair
from apps.runs import lifecycle
from apps.runs.jobs import apply_exit_record, job_lock
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.runs.services import run_open
from apps.runs.transitions import run_record, run_transition
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock_as
from apps.states.locks import abandoned_locks, lock_of
from apps.states.models import StateLock
from apps.states.recovery import all_unrecovered_jobs, rescued_state_of, unrecovered_jobs
from apps.states.versions import held_version, version_append, version_prepare, versions_of
from iacportal.tf.errors import TfError
from iacportal.tf.formats import state

Operation = Repair.Operation


def repair_needed(stack: Stack) -> Repair | None:
    """The repair that the stack needs next, unsaved."""
    lock = lock_of(stack)
    if lock and not lock.holder_is_dead:
        lock = None
    job = unrecovered_jobs(stack).first() or (lock.job if lock else None)
    if job is None:
        return None
    repair = Repair(job=job, has_rescued_state=rescued_state_of(job) is not None)
    if lock and lock.job_id == job.pk:
        repair.lock_id = lock.lock_id
    if version := held_version(stack):
        repair.lineage, repair.serial = version.lineage, version.serial
    plan = sealed_plan_of(job.run)
    if repair.has_rescued_state and plan and plan.manifest.backend.in_portal:
        restorable = _is_restorable(job)
        repair.operation = Operation.RESTORE_RESCUED if restorable else Operation.SET_ASIDE_RESCUED
    else:
        repair.operation = Operation.RELEASE_LOCK if repair.lock_id else Operation.CONFIRM_STATE
    return repair


def stacks_needing_repair(stacks: QuerySet[Stack]) -> QuerySet[Stack]:
    return stacks.filter(
        Q(pk__in=all_unrecovered_jobs().values("stack"))
        | Q(pk__in=abandoned_locks().values("stack"))
    )


def open_repair_run(stack: Stack) -> Run | None:
    return stack.runs.filter(kind=Run.Kind.REPAIR).exclude(status__in=lifecycle.ENDED).first()


@transaction.atomic
def repair_request(*, actor: Actor, stack: Stack, reason: str, emergency: bool = False) -> Run:
    stack = stack_lock_as(actor=actor, role=Role.OPERATOR, stack=stack)
    if (repair := repair_needed(stack)) is None:
        raise Conflict(f"{stack} has no abandoned lock and no unrecovered state.")
    if other := open_repair_run(stack):
        raise Conflict(f"Run {other.pk} is already an open repair of {stack}.")
    if not reason.strip():
        raise Invalid("Say what you have checked, for the approvers.", field="reason")
    if emergency and repair.has_rescued_state and repair.operation != Operation.RESTORE_RESCUED:
        raise Invalid("Giving up a rescued state takes the full quorum.", field="emergency")
    run = Run(
        stack=stack,
        kind=Run.Kind.REPAIR,
        reason=reason.strip(),
        is_emergency=emergency,
        state_address=repair.job.run.state_address,
    )
    run_open(actor=actor, run=run)
    repair.run = run
    repair.save()
    run.digest = repair.digest
    run.save(update_fields=["digest"])
    run_transition(actor=actor, run=run, to=Status.NEEDS_APPROVAL)
    return run


@transaction.atomic
def repair_request_as_typed(
    *, actor: Actor, stack: Stack, reason: str, lock_id: str, emergency: bool
) -> Run:
    """For people, who must type the ID of any lock that the repair releases."""
    run = repair_request(actor=actor, stack=stack, reason=reason, emergency=emergency)
    if run.repair.lock_id not in ("", lock_id):
        raise Invalid("That is not the ID of the lock that is held.", field="lock_id")
    return run


@transaction.atomic
def repair_perform(job: Job) -> bool:
    """The gate and the repair in one transaction. False if it was called off."""
    job = job_lock(job)
    run, repair = job.run, job.run.repair
    needed = repair_needed(run.stack)
    if repair.digest != run.digest or needed is None or needed.subject != repair.subject:
        raise Refused(
            gate.STATE,
            "The lock or the state has changed since this repair was asked for. "
            "See the stack's page for what it needs now.",
        )
    if not apply_start(job):
        return False
    if repair.operation == Operation.RESTORE_RESCUED:
        _restore(repair)
    StateLock.objects.filter(job=repair.job, lock_id=repair.lock_id).delete()
    repair.job.set(recovered_at=timezone.now())
    details = {"after_run": repair.job.run_id, "lock_id": repair.lock_id}
    run_record(actor=WORKER, action=f"repair.{repair.operation}", run=run, details=details)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    return True


def _is_restorable(job: Job) -> bool:
    """A rescue can arrive after people have released the job's lock and applied other plans."""
    since = versions_of(job.stack).filter(is_snapshot=False, created_at__gte=job.apply_started_at)
    failed = job.repairs.filter(operation=Operation.RESTORE_RESCUED, run__status=Status.FAILED)
    return not (since.exclude(run=job.run_id).exists() or failed.exists())


def _restore(repair: Repair) -> None:
    content = repair.job.rescued_state.read()
    try:
        header = state.state_header(content)
        # A first apply's rescued state has no lineage yet.
        lineage = header.lineage or repair.lineage or str(uuid.uuid4())
        serial = max(header.serial, repair.serial) + 1
        content = state.with_header(content, serial=serial, lineage=lineage)
        version = version_prepare(run=repair.run, content=content)
        version_append(actor=WORKER, run=repair.run, version=version)
    except (TfError, PortalError) as error:
        problem = (
            f"The rescued state cannot be restored: {error} "
            "The stack's page now offers to set it aside."
        )
        raise Refused(gate.STATE, problem, fallback=Status.FAILED) from None
