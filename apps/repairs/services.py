"""Repairs: the operation that gets a stack going again after an apply that died."""

from django.db import transaction
from django.db.models import Q, QuerySet

from apps.accounts.models import Role
from apps.core.actor import Actor
from apps.core.errors import Conflict, Invalid
from apps.plans.selectors import sealed_plan_of
from apps.repairs.models import StateOperation
from apps.repairs.operations import operation_request
from apps.repairs.preconditions import version_after
from apps.runs import lifecycle
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock_as
from apps.states.locks import abandoned_locks, lock_of
from apps.states.recovery import all_unrecovered_jobs, rescued_state_of, unrecovered_jobs
from apps.states.versions import held_version

Repair = StateOperation.Repair


def repair_needed(stack: Stack) -> StateOperation | None:
    """The repair that the stack needs next, unsaved."""
    lock = lock_of(stack)
    if lock and not lock.holder_is_dead:
        lock = None
    job = unrecovered_jobs(stack).first() or (lock.job if lock else None)
    if job is None:
        return None
    repair = StateOperation(job=job, has_rescued_state=rescued_state_of(job) is not None)
    if lock and lock.job_id == job.pk:
        repair.lock_id = lock.lock_id
    version = held_version(stack)
    repair.lineage, repair.serial_before = (version.lineage, version.serial) if version else ("", 0)
    plan = sealed_plan_of(job.run)
    if repair.has_rescued_state and plan and plan.manifest.backend.in_portal:
        repair.kind = Repair.RESTORE_RESCUED if _is_restorable(job) else Repair.SET_ASIDE_RESCUED
    else:
        repair.kind = Repair.RELEASE_LOCK if repair.lock_id else Repair.CONFIRM_STATE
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
    if emergency and repair.has_rescued_state and repair.kind != Repair.RESTORE_RESCUED:
        raise Invalid("Giving up a rescued state takes the full quorum.", field="emergency")
    return operation_request(actor, stack, repair, reason, emergency=emergency)


@transaction.atomic
def repair_request_as_typed(
    *, actor: Actor, stack: Stack, reason: str, lock_id: str, emergency: bool
) -> Run:
    """For people, who must type the ID of any lock that the repair releases."""
    run = repair_request(actor=actor, stack=stack, reason=reason, emergency=emergency)
    if run.state_operation.lock_id not in ("", lock_id):
        raise Invalid("That is not the ID of the lock that is held.", field="lock_id")
    return run


def _is_restorable(job: Job) -> bool:
    tried = StateOperation.objects.filter(job=job, kind=Repair.RESTORE_RESCUED)
    return not (version_after(job) or tried.filter(run__status=Status.FAILED).exists())
