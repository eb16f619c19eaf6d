"""A report's figures and its call for attention. There are too many for a template each."""

from collections.abc import Sequence
from typing import NamedTuple

from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import slugify

from apps.console.governance import charts
from apps.console.governance.selection import Selection
from apps.console.governance.wording import amount, basis, comparison, span, tick_labels
from apps.governance.catalogue import GROUPS
from apps.governance.periods import Period
from apps.governance.results import Reading, Reason, Report

_HEADLINES = ("apply_success_rate", "lead_time_median", "drift_open", "recovery_median")


class Group(NamedTuple):
    title: str
    anchor: str
    tiles: list[SafeString]


class Trends:
    """Draws the trends of one period."""

    def __init__(self, period: Period) -> None:
        self._labels = tick_labels(period)
        self._extent = f"by {period.step}, {span(period)}"

    def chart(self, reading: Reading) -> SafeString:
        known = [value for value in reading.trend if value is not None]
        if not known:
            return SafeString("")
        figure, highest = reading.figure, max(known)
        axis = charts.SHARE_AXIS
        if figure.unit != "ratio":
            axis = (charts.count_axis if figure.unit == "count" else charts.time_axis)(highest)
        title = (
            f"{figure.title}, {self._extent}. "
            f"Lowest {amount(min(known), figure.unit)}, highest {amount(highest, figure.unit)}."
        )
        return charts.chart(title, self._labels, reading.trend, axis, bars=figure.unit == "count")


def groups(report: Report, selection: Selection) -> list[Group]:
    trends = Trends(report.period)
    found = {title: Group(title, slugify(title), []) for title in GROUPS}
    for reading in report.readings.values():
        found[reading.figure.group].tiles.append(_tile(reading, trends, selection))
    return list(found.values())


def headlines(report: Report) -> SafeString:
    readings = (report.readings[figure_id] for figure_id in _HEADLINES)
    return format_html_join(
        "",
        '<div><dt><a href="#{}">{}</a></dt><dd>{}</dd></div>',
        (
            (
                each.figure.id,
                "Open drift incidents" if each.figure.id == "drift_open" else each.figure.title,
                current_value(each),
            )
            for each in readings
        ),
    )


def current_value(reading: Reading) -> SafeString:
    return format_html(
        '<p class="reading">{} <small>{}</small></p><p class="comparison">{}</p>',
        amount(reading.value, reading.figure.unit),
        basis(reading),
        comparison(reading),
    )


def _tile(reading: Reading, trends: Trends, selection: Selection) -> SafeString:
    figure = reading.figure
    return format_html(
        '<div class="tile" id="{id}"><h3>{title}</h3><div>{current_value}</div>{chart}'
        '<div class="tile-links"><details><summary>Definition</summary><p>{definition}</p>'
        '</details><span><a href="{url}#trend" aria-label="Table of {title}">Table</a> '
        '<a href="{url}#behind" aria-label="{behind} behind {title}">{behind}</a></span>'
        "</div></div>",
        id=figure.id,
        title=figure.title,
        current_value=current_value(reading),
        chart=trends.chart(reading),
        definition=figure.definition,
        url=selection.url("figure", figure.id),
        behind=figure.behind.capitalize(),
    )


def reasons(slug: str, found: Sequence[Reason], selection: Selection) -> SafeString:
    """Each leads to its run, or else to its figure on the stack's own page."""
    own_page = selection.url_of_stack(slug)
    return format_html_join(
        "",
        '<a class="reason" href="{}">{}</a> ',
        (
            (
                reverse("run", args=[each.run_id])
                if each.run_id
                else f"{own_page}#{each.figure_id}",
                each.text,
            )
            for each in found
        ),
    )
