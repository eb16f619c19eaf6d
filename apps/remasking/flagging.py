"""Bringing what is stored of a stack's past in line with what is secret now.

A change of a variable flags its stacks. The request then does the recent part of the work, so
that its reply finds the value hidden, and the scheduler does the rest.
"""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from django.db import transaction

from apps.runs.models import Job
from apps.stacks.masking import memory_changing
from apps.stacks.models import MaskingRecord, Stack, VariableSet
from apps.stacks.services.variables import stacks_served

logger = logging.getLogger(__name__)

_REQUEST_SECONDS = 10
_RETRY_SECONDS = 600
_failed_at: dict[int, float] = {}


def on_secrets_marked(
    *, owner: Stack | VariableSet, plain_values: Sequence[str], **_: object
) -> None:
    for stack in _flagged(owner):
        if plain_values:
            with memory_changing(stack) as memory:
                memory.add_values(plain_values)
                memory.awaits_code = True


def on_secrets_forgotten(*, owner: Stack | VariableSet, **_: object) -> None:
    for stack in _flagged(owner):
        with memory_changing(stack) as memory:
            memory.is_outdated = True


def flagged_stacks_remask() -> None:
    """A running job began with the secrets of its time, so its stack waits for it."""
    busy = Job.objects.filter(state=Job.State.RUNNING).values("stack")
    for stack in Stack.objects.filter(masking_record__is_behind=True).exclude(pk__in=busy):
        if time.monotonic() > _failed_at.get(stack.pk, -_RETRY_SECONDS) + _RETRY_SECONDS:
            _remask([stack], float("inf"))


def _flagged(owner: Stack | VariableSet) -> list[Stack]:
    stacks = list(stacks_served(owner).filter(runs__isnull=False).distinct().order_by("pk"))
    for stack in stacks:
        MaskingRecord.objects.update_or_create(stack=stack, defaults={"is_behind": True})
    transaction.on_commit(partial(_remask, stacks, time.monotonic() + _REQUEST_SECONDS))
    return stacks


def _remask(stacks: list[Stack], deadline: float) -> None:
    # Only now, since every process loads this module as it starts.
    from apps.remasking.history import history_remask

    for stack in stacks:
        if time.monotonic() > deadline:
            return
        try:
            history_remask(stack, deadline)
        except Exception:
            _failed_at[stack.pk] = time.monotonic()
            logger.exception("Stack %s: secrets could not be hidden in earlier runs", stack.slug)


LOOPS: tuple[Callable[[], None], ...] = (flagged_stacks_remask,)
