"""A cron expression in a time zone."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from apps.core.errors import Invalid

_EXAMPLE = "Write minute, hour, day of month, month and day of week, like `0 6 * * MON-FRI`."


@dataclass(frozen=True)
class Schedule:
    cron: str
    time_zone: str

    @classmethod
    def parse(cls, cron: str, time_zone: str) -> "Schedule":
        fields = cron.split()
        # cronsim would take a sixth field for seconds.
        if len(fields) != 5:
            message = f"A cron expression has five fields, not {len(fields)}. {_EXAMPLE}"
            raise Invalid(message, field="cron")
        if time_zone not in time_zones():
            message = f"{time_zone[:80]!r} is not a time zone. Name one like Europe/Paris."
            raise Invalid(message, field="time_zone")
        schedule = cls(" ".join(fields), time_zone)
        try:
            schedule.next_after(datetime.now(UTC))
        except CronSimError as error:
            raise Invalid(f"{error} in the cron expression. {_EXAMPLE}", field="cron") from None
        except StopIteration:
            raise Invalid("That cron expression never comes due.", field="cron") from None
        return schedule

    @property
    def in_words(self) -> str:
        return f"{self._times(datetime.now(UTC)).explain()} ({self.time_zone})"

    def next_after(self, moment: datetime) -> datetime:
        return next(self._times(moment)).astimezone(UTC)

    def latest_by(self, moment: datetime) -> datetime:
        """The last time that it came due, which may be `moment` itself."""
        return next(self._times(moment + timedelta(seconds=1), reverse=True)).astimezone(UTC)

    def _times(self, moment: datetime, *, reverse: bool = False) -> CronSim:
        return CronSim(self.cron, moment.astimezone(ZoneInfo(self.time_zone)), reverse=reverse)


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})
