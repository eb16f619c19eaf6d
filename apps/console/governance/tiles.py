"""A report's figures, as markup. There are too many for a template each."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.utils.html import format_html
from django.utils.safestring import SafeString

from apps.console.governance import charts
from apps.console.governance.layout import sharing_a_chart
from apps.console.governance.selection import Selection
from apps.console.governance.wording import amount, basis, comparison, extent, name_of, tick_labels
from apps.governance.results import Reading, Report

# These say how many there were at a moment, so bars would invite adding them up.
_LEVELS = ("drift_open", "emergencies_unreviewed")


class Panel(NamedTuple):
    tiles: list[SafeString]
    # The figures with nothing to draw.
    lines: list[SafeString]


class Tiles:
    """Where a method takes `readings`, they are one figure, or a median and its 95th percentile."""

    def __init__(self, report: Report, selection: Selection) -> None:
        self._report, self._selection = report, selection
        self._labels, self._extent = tick_labels(report.timeline), extent(report.timeline)

    def panel(self, figure_ids: Iterable[str]) -> Panel:
        panel = Panel([], [])
        for figure_id in figure_ids:
            readings = sharing_a_chart(figure_id, self._report)
            if _has_a_trend(readings):
                panel.tiles.append(self._tile(readings))
            else:
                panel.lines.append(self._line(readings))
        return panel

    def alone(self, readings: Sequence[Reading]) -> SafeString:
        """For the figure's own page, which has its title."""
        return format_html(
            '<div class="float-end">{}</div>{}', self._basis_of_pair(readings), self._body(readings)
        )

    def _body(self, readings: Sequence[Reading]) -> SafeString:
        first, *upper = readings
        if upper:
            values = format_html(
                '<div class="pair"><div>{}</div><div class="upper">{}</div></div>',
                _value(first, self._key(first, "Median")),
                _value(upper[0], self._key(upper[0], "95th percentile")),
            )
        else:
            values = _value(first, self._behind(first))
        return values + self._chart(readings)

    def _tile(self, readings: Sequence[Reading]) -> SafeString:
        first = readings[0]
        return format_html(
            '<div class="tile" id="{}"><div class="tile-head"><h3>{}</h3> {}</div>{}</div>',
            first.figure.id,
            self._title(readings),
            self._basis_of_pair(readings),
            self._body(readings),
        )

    def _line(self, readings: Sequence[Reading]) -> SafeString:
        first = readings[0]
        return format_html(
            '<li id="{}">{} <span><strong>{}</strong> '
            '<span class="comparison">{}</span></span></li>',
            first.figure.id,
            self._title(readings),
            amount(first.value, first.figure.unit),
            comparison(first) or basis(first),
        )

    def _title(self, readings: Sequence[Reading]) -> SafeString:
        figure = readings[0].figure
        return format_html(
            '<a href="{}" title="{}">{}</a>',
            self._url(readings[0]),
            figure.definition,
            _name(readings),
        )

    def _key(self, reading: Reading, name: str) -> SafeString:
        return format_html('<a class="key" href="{}">{}</a>', self._url(reading), name)

    def _basis_of_pair(self, readings: Sequence[Reading]) -> str:
        return self._behind(readings[0]) if len(readings) > 1 else ""

    def _behind(self, reading: Reading) -> str:
        if reading.value is None:
            return ""
        text = basis(reading) or f"See the {reading.figure.behind}"
        kind = "basis" if basis(reading) else "basis d-print-none"
        return format_html('<a class="{}" href="{}#behind">{}</a>', kind, self._url(reading), text)

    def _url(self, reading: Reading) -> str:
        return self._selection.url("figure", reading.figure.id)

    def _chart(self, readings: Sequence[Reading]) -> SafeString:
        if not (known := _known(readings)):
            return SafeString("")
        first, *upper = readings
        unit, lowest, highest = first.figure.unit, min(known), max(known)
        if unit == "ratio":
            axis = charts.share_axis(lowest, highest)
        else:
            axis = (charts.count_axis if unit == "count" else charts.time_axis)(highest)
        title = (
            f"{_name(readings)}{', median and 95th percentile' if upper else ''}, {self._extent}. "
            f"Lowest {amount(lowest, unit)}, highest {amount(highest, unit)}."
        )
        is_total = unit == "count" or first.figure.id == "lock_wait_total"
        return charts.chart(
            title,
            self._labels,
            first.trend,
            axis,
            bars=is_total and first.figure.id not in _LEVELS,
            upper=upper[0].trend if upper else (),
        )


def _name(readings: Sequence[Reading]) -> str:
    name = name_of(readings[0].figure)
    return name.removesuffix(", median") if len(readings) > 1 else name


def _known(readings: Sequence[Reading]) -> list[float]:
    return [value for reading in readings for value in reading.trend if value is not None]


def _has_a_trend(readings: Sequence[Reading]) -> bool:
    """Zeros alone are none, except where zero is the worst that can happen."""
    known = _known(readings)
    return bool(known) if readings[0].figure.good == "up" else any(known)


def _value(reading: Reading, note: str) -> SafeString:
    return format_html(
        '<p class="reading">{} <small>{}</small></p><p class="comparison">{}</p>',
        amount(reading.value, reading.figure.unit),
        note,
        comparison(reading),
    )
