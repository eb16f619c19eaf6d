"""Makes the gate's check of the code for runs that wait, so that none outlives its commit."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import groupby

from django.core.cache import caches
from django.db.models import QuerySet
from django.utils import timezone
from redis import RedisError

from apps.approvals.gate import CODE
from apps.approvals.models import WorkerCheck
from apps.approvals.services import run_refresh
from apps.approvals.starting import code_check_record
from apps.githosts.cloning import repository_access
from apps.pipelines import host
from apps.pipelines.errors import EXPLAINED
from apps.pipelines.steps.gate import code_problem
from apps.runs.lifecycle import WAITING
from apps.runs.models import Run
from iacportal.celery import send_after_commit

logger = logging.getLogger(__name__)

BRANCHES_TASK = "branches_check"
EVERY = timedelta(minutes=1)
# A git host that does not answer, or a pool without workers, must not collect a queue of these.
_LOST_AFTER = timedelta(minutes=15)


def branch_checks_send() -> None:
    cutoff = timezone.now() - EVERY
    checked = WorkerCheck.objects.filter(key=CODE.key, checked_at__gt=cutoff)
    due = _waiting().filter(ready_at__lte=cutoff).exclude(worker_checks__in=checked)
    # Without Redis, no worker would get the message either.
    with suppress(RedisError):
        for repository_id in set(due.values_list("stack__repository", flat=True)):
            if caches["shared"].add(_key(repository_id), True, _LOST_AFTER.total_seconds()):
                send_after_commit(BRANCHES_TASK, repository_id)


def branches_check(repository_id: int, *, canceled: Callable[[], bool] = lambda: False) -> None:
    # Listed before the fetch, so that no plan is of a later commit than the head that is found.
    runs = _waiting().filter(stack__repository=repository_id).order_by("stack__branch", "pk")
    whole = list(runs.select_related("sealed_plan", "stack__repository", "stack__environment"))
    for branch, on_branch in groupby(whole, lambda run: run.stack.branch):
        try:
            _check_branch(branch, list(on_branch), canceled)
        except EXPLAINED as error:
            # The runs keep the time of their last check. Git's words could hold a credential.
            kind = type(error).__name__
            logger.warning("%s of repository %s cannot be read (%s)", branch, repository_id, kind)
    with suppress(RedisError):
        caches["shared"].set(_key(repository_id), True, EVERY.total_seconds())


def _check_branch(branch: str, runs: list[Run], canceled: Callable[[], bool]) -> None:
    repository = runs[0].stack.repository
    remote = host.remote(repository.url, repository_access(repository), canceled=canceled)
    head = remote.fetch(f"refs/heads/{branch}").id
    for run in runs:
        if problem := code_problem(run.sealed_plan.manifest, remote, branch, head):
            # If the stack has been pointed at other code, its settings are the cause to name.
            run_refresh(run)
        code_check_record(run, problem)


def _waiting() -> QuerySet[Run]:
    return Run.objects.filter(status__in=WAITING, sealed_plan__isnull=False)


def _key(repository_id: int) -> str:
    return f"branches-check.1:{repository_id}"
