"""Locks on portal-held state, and the exact time that jobs wait for them."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.runs.models import Job
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_hold
from apps.states.models import StateLock

# Once an apply has succeeded, its job only plans.
_OF_UNFINISHED_APPLY = Q(job__phase=Job.Phase.APPLY) & ~Q(job__exit_code=0)


def held_locks() -> QuerySet[StateLock]:
    """A plan's lock ends with its job. An apply's stays until its engine or people release it."""
    return StateLock.objects.filter(Q(job__state=Job.State.RUNNING) | _OF_UNFINISHED_APPLY)


def lock_of(stack: Stack) -> StateLock | None:
    # There is usually none, which is far cheaper to learn without the join.
    if not StateLock.objects.filter(stack=stack).exists():
        return None
    return held_locks().filter(stack=stack).select_related("job").first()


def abandoned_locks() -> QuerySet[StateLock]:
    applies = StateLock.objects.filter(_OF_UNFINISHED_APPLY)
    return applies.exclude(job__state=Job.State.RUNNING)


def holds_lock(job: Job) -> bool:
    return StateLock.objects.filter(job=job).exists()


@transaction.atomic
def lock_acquire(*, job: Job, lock_id: str) -> StateLock | None:
    """Returns the lock that is in the way, if there is one."""
    stack_hold(job.stack_id)
    job.refresh_from_db(fields=["lock_refused_at", "exit_code"])
    held = lock_of(job.stack)
    if held and (held.job_id, held.lock_id) == (job.pk, lock_id):
        return None
    now = timezone.now()
    # Kept up to date at each attempt, so that a wait that never ends is counted too.
    refused_at = job.lock_refused_at or (now if held else None)
    # The plan that verifies an apply is no part of that apply's wait.
    if refused_at and job.exit_code != 0:
        job.set(lock_refused_at=refused_at, lock_wait_seconds=(now - refused_at).total_seconds())
    if held:
        return held
    StateLock.objects.filter(stack=job.stack).delete()
    StateLock.objects.create(stack=job.stack, job=job, lock_id=lock_id)
    return None


@transaction.atomic
def lock_release(*, job: Job, lock_id: str) -> None:
    """Releases only this job's own lock. Refusing would fail an apply that went well."""
    stack_hold(job.stack_id)
    StateLock.objects.filter(job=job, lock_id=lock_id).delete()
