"""The stretches of time that a trend has one value for."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apps.governance.periods import Period

_SHORT_STEPS = {
    "10 seconds": timedelta(seconds=10),
    "20 seconds": timedelta(seconds=20),
    "30 seconds": timedelta(seconds=30),
    "minute": timedelta(minutes=1),
    **{f"{count} minutes": timedelta(minutes=count) for count in (2, 5, 10, 15, 30)},
    "hour": timedelta(hours=1),
    **{f"{count} hours": timedelta(hours=count) for count in (2, 3, 6)},
}
# A few jobs spread over many slots would leave most of them empty.
_JOBS_PER_SLOT = 4
_SLOTS_FOR_FEW_JOBS, _SLOTS_FOR_MANY_JOBS = 12, 24


class Slot(NamedTuple):
    """From a moment up to, but not including, another."""

    start: datetime
    end: datetime


@dataclass(frozen=True)
class Timeline:
    # The days that it touches.
    days: Period
    # As it reads after "by": "week", "5 minutes".
    step: str
    slots: list[Slot]

    @classmethod
    def of(cls, period: Period) -> "Timeline":
        """The period's own buckets, whatever is in them."""
        return cls(period, period.step, [Slot(each.start, each.end) for each in period.buckets])

    @classmethod
    def fitted(cls, first: int, last: int, time_zone: str, *, jobs: int) -> "Timeline":
        """From one Unix time to another, in the shortest round step that is not too crowded."""
        since, until = (datetime.fromtimestamp(each, UTC) for each in (first, last))
        zone = ZoneInfo(time_zone)
        days = Period(since.astimezone(zone).date(), until.astimezone(zone).date(), time_zone)
        most = min(max(jobs // _JOBS_PER_SLOT, _SLOTS_FOR_FEW_JOBS), _SLOTS_FOR_MANY_JOBS)
        for name, step in _SHORT_STEPS.items():
            numbers = range((since - days.start) // step, (until - days.start) // step + 1)
            if len(numbers) <= most:
                starts = (days.start + number * step for number in numbers)
                # On the day that the clocks change, a step can reach past midnight.
                return cls(days, name, [Slot(at, min(at + step, days.end)) for at in starts])
        return cls.of(days)

    @property
    def has_whole_days(self) -> bool:
        return self.step not in _SHORT_STEPS
