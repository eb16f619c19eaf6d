"""Values, periods and comparisons as people read them."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from django.utils.html import format_html
from django.utils.safestring import SafeString

from apps.console.shared.badges import icon
from apps.console.shared.tags import duration, percent
from apps.governance.catalogue import Figure, Unit
from apps.governance.periods import Period
from apps.governance.results import Reading
from apps.governance.timeline import Timeline

NO_DATA = SafeString('<span class="muted">no data</span>')

_SECONDS_IN_DAY = 86400
_WHOLE_MINUTES_FROM = 600
_VERDICTS = {True: ("success", "Better"), False: ("danger", "Worse")}
# Where the catalogue's title needs its group beside it.
_NAMES = {
    "plan_duration_median": "Plan duration, median",
    "plan_duration_p95": "Plan duration, 95th percentile",
    "apply_duration_median": "Apply duration, median",
    "apply_duration_p95": "Apply duration, 95th percentile",
    "drift_open": "Open drift incidents",
    "emergencies_unreviewed": "Emergencies awaiting review",
}


def name_of(figure: Figure) -> str:
    return _NAMES.get(figure.id, figure.title)


def counted(count: float, plural: str) -> str:
    noun = plural.replace("ies", "y").removesuffix("s") if count == 1 else plural
    return f"{count:,.0f} {noun}"


def amount(value: float | None, unit: Unit) -> str:
    if value is None:
        return NO_DATA
    if unit == "ratio":
        return percent(value)
    if unit == "count":
        return f"{value:,.0f}"
    if value >= 2 * _SECONDS_IN_DAY:
        return f"{round(value / _SECONDS_IN_DAY, 1):g} days"
    if value >= _WHOLE_MINUTES_FROM:
        value = round(value / 60) * 60
    return duration(value).removesuffix(" 0 s").removesuffix(" 0 min")


def basis(reading: Reading) -> str:
    """What a rate or a time rests on. A count speaks for itself."""
    figure = reading.figure
    if reading.value is None or figure.unit == "count":
        return ""
    sample = counted(reading.sample, figure.sample_of)
    return f"{'estimated ' if reading.is_estimate else ''}from {sample}"


def comparison(reading: Reading) -> str:
    if reading.change is None:
        return ""
    before = amount(reading.previous, reading.figure.unit)
    if before == amount(reading.value, reading.figure.unit):
        return format_html("{} Same as before", icon("equal"))
    direction = "up" if reading.change > 0 else "down"
    arrow = icon(f"arrow-{direction}-right")
    before = format_html('<span class="text-nowrap">{}</span>', before)
    if reading.is_better is None or not reading.notable_change:
        return format_html("{} {} from {}", arrow, direction.capitalize(), before)
    tone, verdict = _VERDICTS[reading.is_better]
    return format_html(
        '<span class="toned tone-{}">{} {}:</span> {} from {}',
        *(tone, arrow, verdict, direction, before),
    )


def span(period: Period) -> str:
    first, last = period.first, period.last
    end = f"{_day(last)} {last.year}"
    if first == last:
        return end
    return f"{_day(first)}{'' if first.year == last.year else f' {first.year}'} to {end}"


def extent(timeline: Timeline) -> str:
    """Such as "by minute, 3 Mar 2026, 09:30 to 09:42"."""
    days = timeline.days
    if timeline.has_whole_days or days.days > 1:
        return f"by {timeline.step}, {span(days)}"
    start, end = timeline.slots[0].start, timeline.slots[-1].end
    return f"by {timeline.step}, {span(days)}, {_time(start, timeline)} to {_time(end, timeline)}"


def tick_labels(timeline: Timeline) -> list[str]:
    if not timeline.has_whole_days:
        return [_time(slot.start, timeline) for slot in timeline.slots]
    by_month, buckets = timeline.step == "month", timeline.days.buckets
    return [f"{each.first:%b %Y}" if by_month else _day(each.first) for each in buckets]


def slot_names(timeline: Timeline) -> list[str]:
    if timeline.has_whole_days:
        return [span(bucket) for bucket in timeline.days.buckets]
    return [f"{_time(start, timeline)} to {_time(end, timeline)}" for start, end in timeline.slots]


def _time(moment: datetime, timeline: Timeline) -> str:
    local = moment.astimezone(ZoneInfo(timeline.days.time_zone))
    clock = f"{local:%H:%M:%S}" if timeline.step.endswith("seconds") else f"{local:%H:%M}"
    return f"{local:%a} {clock}" if timeline.days.days > 1 else clock


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"
