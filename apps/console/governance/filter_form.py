"""The filters as a form. A Django form would render a template for each of 600 options."""

from collections.abc import Iterable, Mapping
from functools import cache

from django.conf import settings
from django.http import QueryDict
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.console.governance.selection import DEFAULT_DAYS, LOOKUPS, choices
from apps.core.schedule import time_zones
from apps.governance.periods import Period
from apps.stacks.permissions import Access

_PRESET_DAYS = ("7", "30", "90", "180", "365")
_CUSTOM = "custom"


def submitted(query: QueryDict) -> dict[str, str]:
    """The form sends both a preset and dates, and only one of them is meant."""
    unmeant: tuple[str, ...] = ()
    if days := query.get("days"):
        unmeant = ("days",) if days == _CUSTOM else ("from", "to")
    return {name: query.get(name, "") for name in query if name not in unmeant}


def period_fields(given: Mapping[str, str], period: Period | None, bad: str) -> SafeString:
    """`bad` names the parameter that was refused, in which case there is no period."""
    has_dates = given.get("from") or given.get("to")
    days = _CUSTOM if has_dates else given.get("days") or str(DEFAULT_DAYS)
    presets = {each: f"Last {each} days" for each in _PRESET_DAYS}
    if period and not has_dates:
        days = str(period.days)
        presets.setdefault(days, "Today" if period.days == 1 else f"Last {days} days")
    dates = {"from": str(period.first), "to": str(period.last)} if period else given
    return format_html(
        '{}{}<label><span>Time zone</span><input class="form-control" name="time_zone" '
        'value="{}" list="time-zones" spellcheck="false" autocomplete="off"{}></label>{}',
        _select("days", "Period", [*presets.items(), (_CUSTOM, "From and to…")], days, bad),
        format_html_join(
            "",
            '<label class="custom-date"><span>{}</span>'
            '<input class="form-control" type="date" name="{}" value="{}"{}></label>',
            (
                (name.capitalize(), name, dates.get(name, ""), _marked(name, bad))
                for name in ("from", "to")
            ),
        ),
        given.get("time_zone") or settings.TIME_ZONE,
        _marked("time_zone", bad),
        _time_zone_list(),
    )


def stack_fields(access: Access, given: Mapping[str, str], bad: str) -> list[SafeString]:
    return [
        _select(
            name,
            name.capitalize(),
            [("", "Any"), *((value, value) for value in choices(access, name))],
            given.get(name, ""),
            bad,
        )
        for name in LOOKUPS
    ]


def _select(
    name: str, label: str, options: Iterable[tuple[str, str]], chosen: str, bad: str
) -> SafeString:
    return format_html(
        '<label><span>{}</span><select class="form-select" name="{}"{}>{}</select></label>',
        label,
        name,
        _marked(name, bad),
        format_html_join(
            "",
            '<option value="{}"{}>{}</option>',
            ((value, " selected" if value == chosen else "", text) for value, text in options),
        ),
    )


def _marked(name: str, bad: str) -> SafeString:
    return SafeString(' aria-invalid="true" aria-describedby="refusal"' if name == bad else "")


@cache
def _time_zone_list() -> SafeString:
    options = format_html_join("", '<option value="{}">', zip(sorted(time_zones())))
    return format_html('<datalist id="time-zones">{}</datalist>', options)
