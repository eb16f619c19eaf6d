"""Keeping a row of facts for each day, and reading them with whatever is not in one yet."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice

import msgspec
from django.db import transaction
from django.db.models import Max, Min
from django.utils import timezone

from apps.drift.models import Note
from apps.governance.extraction import Fact, Span
from apps.governance.models import Rollup
from apps.governance.packing import Packed, facts_in, pack
from apps.governance.sources import FIRST_QUORUMS
from apps.runs.lifecycle import Status
from apps.runs.models import Job

FORMAT_VERSION = 1
# So that a sweep stays short after an upgrade or an outage.
DAYS_PER_SWEEP = 7
# Fewer than this are read live about as quickly.
WORTHWHILE_FROM_JOBS = 500

# A row can be committed some time after the moment that it records.
_COMMIT_MARGIN = timedelta(minutes=5)
# The scheduler rolls up each minute. While it keeps up, the rest is not worth a dozen queries.
_FRESH = timedelta(minutes=2)
_DAY = timedelta(days=1)


def rollups_are_worthwhile() -> bool:
    return Job.objects.order_by()[WORTHWHILE_FROM_JOBS - 1 :].exists()


def rollups_update() -> bool:
    """Build the newest of the days that changed or are missing. True if none is left."""
    now = timezone.now()
    current = Rollup.objects.filter(format=FORMAT_VERSION)
    changed = _changed_days(rolled_up_at() or now, now)
    kept = set(current.values_list("day", flat=True)) - changed
    first = Job.objects.aggregate(at=Min("ended_at"))["at"] or now
    missing = (day for day in reversed(_days(min(first, now), now)) if day not in kept)
    rollups = _build(list(islice(missing, DAYS_PER_SWEEP)), now)
    with transaction.atomic():
        Rollup.objects.filter(day__in=changed).delete()
        Rollup.objects.bulk_create(
            rollups,
            update_conflicts=True,
            unique_fields=["day"],
            update_fields=["format", "built_at", "content"],
        )
    return next(missing, None) is None


def rolled_up_at() -> datetime | None:
    latest = Rollup.objects.filter(format=FORMAT_VERSION).aggregate(at=Max("built_at"))
    moment: datetime | None = latest["at"]
    return moment


def fleet_facts(start: datetime, end: datetime) -> list[Packed]:
    """Of every stack. They may reach past both ends, to the edges of days in UTC."""
    rollups = Rollup.objects.filter(format=FORMAT_VERSION, day__range=(_day(start), _day(end)))
    packs, gaps, covered = [], [], start
    for rollup in rollups.order_by("day"):
        day_start, day_end = _span(rollup.day, rollup.built_at)
        if covered < day_start:
            gaps.append((covered, day_start))
        covered = max(covered, day_end)
        packs.append(msgspec.msgpack.decode(rollup.content, type=Packed))
    is_fresh = bool(packs) and timezone.now() - covered < _FRESH
    if covered < end and not is_fresh:
        gaps.append((covered, end))
    return [*packs, pack(facts_in(gaps))]


def _changed_days(last_update: datetime, now: datetime) -> set[date]:
    since = min(last_update, now) - _COMMIT_MARGIN
    # An apply that was given up on can still succeed, which also changes later recoveries.
    applied = Job.objects.filter(
        run__ended_at__gte=since, run__status=Status.APPLIED, apply_started_at__isnull=False
    )
    earliest = min(applied.aggregate(at=Min("ended_at"))["at"] or since, since)
    rejected = FIRST_QUORUMS.filter(run__ended_at__gte=since, run__status=Status.REJECTED)
    triaged = Note.objects.filter(created_at__gte=since)
    return {
        *_days(earliest, now),
        *map(_day, rejected.values_list("time", flat=True)),
        *map(_day, triaged.values_list("incident__first_seen_at", flat=True)),
    }


def _build(days: list[date], now: datetime) -> list[Rollup]:
    facts: defaultdict[date, list[Fact]] = defaultdict(list)
    for fact in facts_in([_span(day, now) for day in days]):
        facts[_day(fact.at)].append(fact)
    contents = {day: msgspec.msgpack.encode(pack(facts[day])) for day in days}
    return [
        Rollup(day=day, format=FORMAT_VERSION, built_at=now, content=content)
        for day, content in contents.items()
    ]


def _span(day: date, built_at: datetime) -> Span:
    start = datetime.combine(day, time(), UTC)
    return start, min(start + _DAY, built_at)


def _day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()


def _days(start: datetime, end: datetime) -> list[date]:
    first = _day(start)
    return [first + n * _DAY for n in range((_day(end) - first).days + 1)]
