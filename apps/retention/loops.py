"""What the scheduler does for retention."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from django.db import transaction

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.core.actor import PORTAL
from apps.retention.orphans import UNAPPLIED_ENDS, plans_never_applied
from apps.retention.pruning import Counts, batches_prune, unapplied_bundles_prune

PASS_EVERY_SECONDS = 3600


class Pruner:
    """Between passes it asks nothing of the database."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._next_pass = clock()
        self._batches: Iterator[Counts] = iter(())

    def batch_prune(self) -> None:
        if next(self._batches, None) is None and self._clock() >= self._next_pass:
            self._next_pass = self._clock() + PASS_EVERY_SECONDS
            self._batches = batches_prune(actor=PORTAL)


def ended_runs_follow() -> None:
    """A bundle that this fails to delete goes with the next pass."""
    events_follow("bundles", [f"run.{end.value}" for end in UNAPPLIED_ENDS], _run_ended)


def _run_ended(event: Event) -> None:
    if plan := plans_never_applied().filter(run=event.run_id).first():
        transaction.on_commit(partial(unapplied_bundles_prune, actor=PORTAL, stack=plan.run.stack))


LOOPS: tuple[Callable[[], None], ...] = (Pruner().batch_prune, ended_runs_follow)
