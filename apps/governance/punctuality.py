"""Which stacks are checked for drift on schedule: now, and as sampled on earlier days."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import msgspec
from django.db.models import Case, Value, When
from django.utils import timezone

from apps.governance.models import ScheduleSample
from apps.stacks.models import Stack


class Punctuality(msgspec.Struct):
    """IDs of stacks in use. One whose first check is not yet due is in none of these."""

    on_time: set[int] = set()
    overdue: set[int] = set()
    unscheduled: set[int] = set()

    @classmethod
    def of(cls, states: Iterable[tuple[int, str]]) -> "Punctuality":
        """From each stack's ID and its `punctuality_column`."""
        found = cls()
        for stack_id, state in states:
            if state:
                getattr(found, state).add(stack_id)
        return found

    def share(self, stack_ids: set[int]) -> tuple[float | None, int]:
        on_time, overdue = len(self.on_time & stack_ids), len(self.overdue & stack_ids)
        if not on_time + overdue:
            return None, 0
        total = on_time + overdue + len(self.unscheduled & stack_ids)
        return on_time / total, total


def punctuality_column(now: datetime) -> Case:
    return Case(
        When(archived_at__isnull=False, then=Value("")),
        When(drift_watch__overdue_at=None, then=Value("unscheduled")),
        When(drift_watch__overdue_at__lte=now, then=Value("overdue")),
        When(drift_watch__checked_at=None, then=Value("")),
        default=Value("on_time"),
    )


def punctuality_sample() -> None:
    now = timezone.now()
    states = Stack.objects.order_by().values_list("pk", punctuality_column(now))
    content = msgspec.msgpack.encode(Punctuality.of(states))
    ScheduleSample.objects.update_or_create(
        day=now.astimezone(UTC).date(),
        defaults={"format": ScheduleSample.FORMAT_VERSION, "taken_at": now, "content": content},
    )


def punctuality_at(moments: Sequence[datetime]) -> dict[datetime, Punctuality]:
    """From the sample of the day in UTC whose end is nearest to each moment."""
    days = {moment: (moment.astimezone(UTC) - timedelta(hours=12)).date() for moment in moments}
    samples = ScheduleSample.objects.filter(
        format=ScheduleSample.FORMAT_VERSION, day__in=days.values()
    )
    found = {
        day: msgspec.msgpack.decode(content, type=Punctuality)
        for day, content in samples.values_list("day", "content")
    }
    return {moment: found.get(day, Punctuality()) for moment, day in days.items()}
