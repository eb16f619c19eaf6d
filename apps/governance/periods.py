"""Whole days in a named time zone, and the buckets of a trend over them."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from django.utils import timezone

from apps.core.errors import Invalid
from apps.core.schedule import time_zones

MAX_DAYS = 731
EARLIEST, LATEST = date(2000, 1, 1), date(2099, 12, 31)

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Period:
    """Both days are in it. `between` and `last_days` refuse a bad one with `Invalid`."""

    first: date
    last: date
    time_zone: str

    @classmethod
    def between(cls, first: date, last: date, time_zone: str) -> "Period":
        """From what a person gave."""
        _require_zone(time_zone)
        if last < first:
            raise Invalid("The period ends before it starts. Swap its dates.", field="last")
        if first < EARLIEST or last > LATEST:
            message = f"Give dates from {EARLIEST.year} to {LATEST.year}."
            raise Invalid(message, field="first" if first < EARLIEST else "last")
        _require_length((last - first).days + 1, field="first")
        return cls(first, last, time_zone)

    @classmethod
    def last_days(cls, days: int, time_zone: str) -> "Period":
        """Today is the last of them."""
        _require_zone(time_zone)
        _require_length(days, field="days")
        today = timezone.localdate(timezone=ZoneInfo(time_zone))
        return cls(today - (days - 1) * _DAY, today, time_zone)

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def start(self) -> datetime:
        return self._midnight(self.first)

    @property
    def end(self) -> datetime:
        """The first moment that is no longer in it."""
        return self._midnight(self.last + _DAY)

    @property
    def previous(self) -> "Period":
        """As many days, just before."""
        return Period(self.first - self.days * _DAY, self.first - _DAY, self.time_zone)

    @property
    def step(self) -> Literal["day", "week", "month"]:
        return "day" if self.days <= 31 else "week" if self.days <= 186 else "month"

    @property
    def buckets(self) -> list["Period"]:
        """Days, weeks from Monday, or calendar months. The first and last may be cut short."""
        buckets, first = [], self.first
        while first <= self.last:
            following = self._next_bucket(first)
            buckets.append(Period(first, min(following - _DAY, self.last), self.time_zone))
            first = following
        return buckets

    def _next_bucket(self, day: date) -> date:
        if self.step == "month":
            return (day.replace(day=28) + 4 * _DAY).replace(day=1)
        return day + (7 - day.weekday() if self.step == "week" else 1) * _DAY

    def _midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), ZoneInfo(self.time_zone)).astimezone(UTC)


def _require_zone(name: str) -> None:
    if name not in time_zones():
        message = f"{name[:80]!r} is not a time zone. Name one like Europe/Paris."
        raise Invalid(message, field="time_zone")


def _require_length(days: int, *, field: str) -> None:
    if not 1 <= days <= MAX_DAYS:
        raise Invalid(f"A period has 1 to {MAX_DAYS} days.", field=field)
