"""Who stopped a run. The worker ends it only later, once the engine has exited."""

from collections.abc import Iterable

import msgspec
from django.db.models import F

from apps.audit.models import Event
from apps.core.actor import Actor
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run


def canceler_of(run: Run) -> Actor | None:
    """Whoever asked a running job to stop. It is for the record, and carries no token's scope."""
    return _who_did(run, "run.cancel_requested")


def killer_of(run: Run) -> Actor | None:
    return _who_did(run, "run.kill_requested")


def canceled_part_way(runs: Iterable[Run]) -> set[int]:
    """The IDs of those whose apply had started, in one query at most."""
    canceled = [run.pk for run in runs if run.status == Status.CANCELED]
    started = Job.objects.filter(run__in=canceled, apply_started_at__isnull=False)
    return set(started.values_list("run", flat=True))


def _who_did(run: Run, action: str) -> Actor | None:
    events = Event.objects.filter(run_id=run.pk, action=action)
    found = events.values(kind=F("actor_kind"), name=F("actor_name"), user_id=F("actor_user_id"))
    return next((msgspec.convert(each, Actor) for each in found[:1]), None)
