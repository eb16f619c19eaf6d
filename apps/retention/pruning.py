"""Removing what is due, a small batch at a time. Several processes may do so at once."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from django.conf import settings
from django.core.files.storage import storages
from django.db import Error as DatabaseError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.audit.services import event_record
from apps.core.actor import PORTAL, Actor
from apps.core.errors import Conflict
from apps.plans.models import SealedPlan
from apps.retention import orphans, rules
from apps.retention.orphans import UNAPPLIED_ENDS, plans_never_applied
from apps.runs.models import CommandRun, Job, LogChunk, Run
from apps.stacks.models import Stack
from apps.stacks.services.stacks import stack_lock

BATCH = 50
ORPHANS_BATCH = 500

Counts = Counter[str]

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


def _delete(rows: QuerySet[Any]) -> None:
    rows.only("pk").delete()


def _empty(states: QuerySet[Any]) -> None:
    """The row stays: serials, the figures and past runs all rest on it."""
    states.update(sealed=b"", pruned_at=timezone.now())


def _replace_logs(runs: QuerySet[Run]) -> None:
    run_ids = list(runs.values_list("pk", flat=True))
    LogChunk.objects.filter(run__in=run_ids).delete()
    LogChunk.objects.bulk_create(LogChunk(run_id=pk, text=rules.PRUNED_LOG) for pk in run_ids)
    Job.objects.filter(run__in=run_ids).update(hosts=[])
    CommandRun.objects.filter(run__in=run_ids).exclude(output="").update(output=rules.PRUNED_LOG)


@dataclass(frozen=True)
class _Stored:
    name: str
    due: Callable[[Stack], QuerySet[Any]]
    remove: Callable[[QuerySet[Any]], None]


_IN_DATABASE = (
    _Stored("logs", rules.runs_with_old_logs, _replace_logs),
    _Stored("code_diffs", rules.old_code_diffs, _delete),
    _Stored("state_versions", rules.old_versions, _empty),
    _Stored("rescued_states", rules.old_rescued_states, _empty),
    _Stored("operation_states", rules.old_operation_states, _delete),
)
_ORPHANS: dict[str, Callable[[], QuerySet[Any]]] = {
    "browser_sessions": orphans.expired_sessions,
    "notifications": orphans.old_notices,
    "pushes": orphans.old_pushes,
    "code_comparisons": orphans.unsigned_comparisons,
}


def due_counts() -> Counts:
    """What a whole pass would remove now."""
    counts = Counts()
    for stack in _stacks():
        counts.update({kind.name: kind.due(stack).count() for kind in _IN_DATABASE})
        old = rules.plans_with_old_bundles(stack).exclude(pk__in=orphans.plans_never_applied())
        counts.update(bundles=old.count())
        # Those that are old as well go as such, and must count once.
        twice = rules.old_code_diffs(stack) & orphans.unsigned_comparisons()
        counts["code_comparisons"] -= twice.count()
    counts.update(bundles=orphans.plans_never_applied().count())
    counts.update({name: due().count() for name, due in _ORPHANS.items()})
    with _using_storage():
        counts.update(stray_bundles=len(list(orphans.stray_bundles())))
    return +counts


def batches_prune(*, actor: Actor) -> Iterator[Counts]:
    """One pass over everything. Each step commits one batch, with its audit event."""
    stacks = _stacks()
    for stack in stacks:
        while counts := _stack_prune(actor, stack):
            yield counts
    while counts := _orphans_sweep(actor):
        yield counts
    # Last, so that storage which is out of reach holds up nothing else.
    with _using_storage():
        for stack in stacks:
            while counts := _bundles_prune(actor, stack, rules.plans_with_old_bundles(stack)):
                yield counts
        while plan := orphans.plans_never_applied().first():
            yield unapplied_bundles_prune(actor=actor, stack=plan.run.stack)
        strays = orphans.stray_bundles()
        while names := list(islice(strays, BATCH)):
            yield _strays_sweep(actor, names)


def unapplied_bundles_prune(*, actor: Actor, stack: Stack) -> Counts:
    with _using_storage():
        return _bundles_prune(actor, stack, orphans.plans_never_applied().filter(run__stack=stack))


def _stacks() -> list[Stack]:
    is_on = settings.KEEP_LOGS_DAYS or settings.KEEP_BUNDLES_DAYS or settings.KEEP_STATE_DAYS
    return list(Stack.objects.all()) if is_on else []


def _stack_prune(actor: Actor, stack: Stack) -> Counts:
    counts = Counts()
    if kinds := [kind for kind in _IN_DATABASE if kind.due(stack).exists()]:
        with transaction.atomic():
            # Chosen again under the lock, since a drill or a restore may just have named one.
            stack = stack_lock(stack.pk)
            for kind in kinds:
                counts[kind.name] = _remove_first(BATCH, kind.due(stack), kind.remove)
            _record(actor, +counts, stack)
    return +counts


@transaction.atomic
def _orphans_sweep(actor: Actor) -> Counts:
    counts = +Counts(
        {n: _remove_first(ORPHANS_BATCH, due(), _delete) for n, due in _ORPHANS.items()}
    )
    _record(actor, counts)
    return counts


def _remove_first(most: int, due: QuerySet[Any], remove: Callable[[QuerySet[Any]], None]) -> int:
    if ids := list(due.order_by("pk").values_list("pk", flat=True)[:most]):
        remove(due.model.objects.filter(pk__in=ids))
    return len(ids)


def _bundles_prune(actor: Actor, stack: Stack, due: QuerySet[SealedPlan]) -> Counts:
    """Files first and with no lock: storage can be slow, and an ended run never needs its own."""
    names = dict(due.values_list("pk", "bundle_name")[:BATCH])
    if not names:
        return Counts()
    for name in names.values():
        storages["bundles"].delete(name)
    with transaction.atomic():
        plans = SealedPlan.objects.filter(pk__in=names).exclude(bundle_name="")
        counts = +Counts(bundles=plans.update(bundle_name=""))
        _record(actor, counts, stack)
    return counts


def _strays_sweep(actor: Actor, names: list[str]) -> Counts:
    for name in names:
        storages["bundles"].delete(name)
    counts = Counts(stray_bundles=len(names))
    _record(actor, counts)
    return counts


@contextmanager
def _using_storage() -> Iterator[None]:
    try:
        yield
    except DatabaseError:
        raise
    except Exception as error:  # Each storage backend has errors of its own.
        raise Conflict(
            f"Bundles cannot be pruned: {error}. Check IACPORTAL_BUNDLE_STORAGE_OPTIONS, and that "
            "this process may list and delete files there.",
            code="storage",
        ) from error


def _record(actor: Actor, counts: Counts, stack: Stack | None = None) -> None:
    if counts:
        event_record(
            actor=actor,
            action="retention.pruned",
            subject=f"old data of {stack}" if stack else "leftovers",
            stack=stack.slug if stack else "",
            details=dict(counts),
        )


def _run_ended(event: Event) -> None:
    if plan := plans_never_applied().filter(run=event.run_id).first():
        transaction.on_commit(partial(unapplied_bundles_prune, actor=PORTAL, stack=plan.run.stack))


LOOPS: tuple[Callable[[], None], ...] = (Pruner().batch_prune, ended_runs_follow)
