"""Values, periods and comparisons as people read them."""

from datetime import date

from django.utils.html import format_html
from django.utils.safestring import SafeString

from apps.console.shared.badges import icon
from apps.console.shared.tags import duration, percent
from apps.governance.catalogue import Unit
from apps.governance.periods import Period
from apps.governance.results import Reading

NO_DATA = SafeString('<span class="muted">no data</span>')

_SECONDS_IN_DAY = 86400
_WHOLE_MINUTES_FROM = 600
_VERDICTS = {True: ("success", "Better"), False: ("danger", "Worse")}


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
    noun = figure.sample_of
    if reading.sample == 1:
        noun = noun.replace("ies", "y").removesuffix("s")
    return f"{'estimated ' if reading.is_estimate else ''}from {reading.sample:,} {noun}"


def comparison(reading: Reading) -> str:
    if reading.change is None:
        return ""
    before = amount(reading.previous, reading.figure.unit)
    if before == amount(reading.value, reading.figure.unit):
        return format_html("{} Same as the period before", icon("equal"))
    direction = "up" if reading.change > 0 else "down"
    arrow = icon(f"arrow-{direction}-right")
    if reading.is_better is None:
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


def tick_labels(period: Period) -> list[str]:
    by_month = period.step == "month"
    return [f"{each.first:%b %Y}" if by_month else _day(each.first) for each in period.buckets]


def _day(day: date) -> str:
    return f"{day.day} {day:%b}"
