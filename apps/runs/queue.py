"""Whose turn it is, and telling the workers.

People's jobs go in the order asked for. The portal's own checks go after them, and only a few are
sent out at a time, so that a thousand of them never stand between a person and a free worker.
"""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.core.locks import lock_until_commit
from apps.runs.kinds import TRAITS
from apps.runs.models import Job
from apps.stacks.models import Stack
from iacportal.celery import send_after_commit

JOB_TASK = "job_execute"

_ROOM_LOCK = 0x696163_02
_POOL = "stack__environment__worker_pool"
_RUNNING = Q(state=Job.State.RUNNING)
_QUEUED = Q(state=Job.State.QUEUED)


def lease_length() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def jobs_ahead(job: Job) -> QuerySet[Job]:
    ahead = _ahead(pk=job.pk, of_background=job.is_background)
    return job.stack.jobs.filter(ahead).exclude(pk=job.pk)


def job_send(job: Job) -> None:
    job.set(sent_at=timezone.now())
    send_after_commit(JOB_TASK, job.pk, job.stack.environment.worker_pool)


def next_job_send(stack: Stack) -> None:
    if following := stack.jobs.filter(_QUEUED, is_background=False).first():
        send_after_commit(JOB_TASK, following.pk, stack.environment.worker_pool)


def way_make_for(job: Job) -> None:
    """Ask a check that is running on the stack to stop, and to queue again behind this job."""
    gives_way = Q(is_background=True)
    if not job.run.is_check:
        gives_way |= Q(run__kind__in=[kind for kind, traits in TRAITS.items() if traits.gives_way])
    job.stack.jobs.filter(_RUNNING, gives_way).update(gives_way=True)


def jobs_resend() -> None:
    """Send each job that could run but has not been claimed: its message may be lost."""
    for job in _unclaimed(is_background=False):
        job_send(job)
    background_jobs_send()


def background_jobs_send() -> None:
    """Each pool has its own room, so that one without workers holds up no other."""
    waiting = Job.objects.filter(_QUEUED, is_background=True).order_by()
    for pool in waiting.values_list(_POOL, flat=True).distinct():
        _room_fill(pool)


@transaction.atomic
def _room_fill(pool: str) -> None:
    # Two jobs that end together would otherwise both see the same room, and fill it twice.
    lock_until_commit(_ROOM_LOCK)
    in_pool = Q((_POOL, pool), is_background=True)
    under_way = Job.objects.filter(in_pool, _RUNNING | (_QUEUED & _just_sent()))
    if (room := settings.BACKGROUND_JOBS - under_way.count()) > 0:
        for job in _unclaimed(is_background=True).filter(in_pool)[:room]:
            job_send(job)


def _unclaimed(*, is_background: bool) -> QuerySet[Job]:
    ahead = _ahead(pk=OuterRef("pk"), of_background=is_background)
    waits = Exists(Job.objects.filter(ahead, stack=OuterRef("stack")))
    jobs = Job.objects.filter(_QUEUED, ~waits, ~_just_sent(), is_background=is_background)
    return jobs.select_related("stack__environment")


def _just_sent() -> Q:
    return Q(sent_at__gte=timezone.now() - lease_length() / 2)


def _ahead(*, pk: int | OuterRef, of_background: bool) -> Q:
    earlier, for_people = Q(pk__lt=pk), Q(is_background=False)
    return _RUNNING | (_QUEUED & (earlier | for_people if of_background else earlier & for_people))
