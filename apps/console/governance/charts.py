"""A trend as SVG.

The plot stretches to its box, while labels are placed in percent and keep their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, groupby, pairwise

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

_SECONDS_IN = {"d": 86400, "h": 3600, "min": 60, "s": 1}
_BAR_SHARE_OF_SLOT = 0.7
_WIDEST_BAR = 8
# A zero is a sliver, which tells it from a gap.
_LOWEST_BAR = 1.5
# With more points than this, a dot on each would hide the line.
_MOST_DOTS = 16

Values = Sequence[float | None]
_Points = Sequence[tuple[float, float] | None]


@dataclass(frozen=True)
class Axis:
    """From `bottom` to `top`, with evenly spaced labels from the bottom up."""

    top: float
    labels: tuple[str, str, str]
    bottom: float = 0

    def y(self, value: float) -> float:
        return 100 - 100 * (value - self.bottom) / (self.top - self.bottom)


SHARE_AXIS = Axis(1, ("0%", "50%", "100%"))


def share_axis(lowest: float, highest: float) -> Axis:
    """Rates keep close to one end, where the whole range would flatten them."""
    for width in (0.1, 0.2, 0.5):
        for bottom in (0, 1 - width):
            if bottom <= lowest and highest <= bottom + width:
                low, middle, high = (f"{bottom + width * part:.0%}" for part in (0, 0.5, 1))
                return Axis(bottom + width, (low, middle, high), bottom)
    return SHARE_AXIS


def count_axis(highest: float) -> Axis:
    step = _round_step(highest / 2)
    return Axis(2 * step, ("0", _short(step), _short(2 * step)))


def time_axis(highest: float) -> Axis:
    if highest <= 1:
        step = _round_step(highest * 10 / 2)
        return Axis(step / 5, ("0", f"{step / 10:g} s", f"{step / 5:g} s"))
    name = next((name for name, size in _SECONDS_IN.items() if highest >= 2 * size), "s")
    size = _SECONDS_IN[name]
    step = _round_step(highest / size / 2)
    return Axis(2 * step * size, ("0", f"{step} {name}", f"{2 * step} {name}"))


def _round_step(at_least: float) -> int:
    steps = (digit * int(10**power) for power in count() for digit in (1, 2, 3, 4, 5))
    return next(step for step in steps if step >= at_least)


def _short(number: int) -> str:
    return f"{number // 1000}k" if number >= 1000 else str(number)


def chart(
    title: str, labels: Sequence[str], values: Values, axis: Axis, *, bars: bool, upper: Values = ()
) -> SafeString:
    """A value of None leaves a gap. `upper` is a second line, for a 95th percentile."""
    slot = 100 / len(values)

    def points(series: Values) -> _Points:
        return [
            None if value is None else (slot * (index + 0.5), axis.y(value))
            for index, value in enumerate(series)
        ]

    plot = _bars(points(values), slot) if bars else _line(points(values))
    if upper:
        plot = format_html('<g class="upper">{}</g>{}', _line(points(upper)), plot)
    return format_html(
        '<svg class="chart" role="img"><title>{}</title>'
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
        '<path class="chart-grid" d="M0 0H100M0 50H100"/>'
        '<path class="chart-axis" d="M0 0V100H100"/>{}</svg>{}{}</svg>',
        title,
        plot,
        format_html(
            '<g text-anchor="end"><text x="-6" y="100%" dy="4">{}</text>'
            '<text x="-6" y="50%" dy="4">{}</text><text x="-6" dy="4">{}</text></g>',
            *axis.labels,
        ),
        _time_labels(labels, slot),
    )


def _bars(points: _Points, slot: float) -> SafeString:
    width = min(slot * _BAR_SHARE_OF_SLOT, _WIDEST_BAR)
    outline = "".join(
        f"M{x - width / 2:.2f} 100V{min(y, 100 - _LOWEST_BAR):.1f}h{width:.2f}V100z"
        for x, y in filter(None, points)
    )
    return format_html('<path class="chart-bars" d="{}"/>', outline)


def _line(points: _Points) -> SafeString:
    stretches = [
        [f"{x:.1f} {y:.1f}" for x, y in filter(None, stretch)]
        for has_data, stretch in groupby(points, key=bool)
        if has_data
    ]
    dots = [point for stretch in stretches for point in stretch]
    if len(dots) > _MOST_DOTS:
        # These show where a stretch ends, and are all there is of a lone point.
        dots = [end for stretch in stretches for end in (stretch[0], stretch[-1])]
    return format_html(
        '<path class="chart-gaps" d="{}"/><path class="chart-line" d="{}"/>'
        '<path class="chart-dots" d="{}"/>',
        "".join(f"M{before[-1]}L{after[0]}" for before, after in pairwise(stretches)),
        "".join("M" + "L".join(stretch) for stretch in stretches),
        "".join(f"M{dot}h0" for dot in dots),
    )


def _time_labels(labels: Sequence[str], slot: float) -> SafeString:
    last = len(labels) - 1
    if last == 0:
        ticks = [(50.0, "middle", labels[0])]
    else:
        ticks = [(0, "start", labels[0]), (100, "end", labels[last])]
    if last >= 4:
        ticks.insert(1, (slot * (last // 2 + 0.5), "middle", labels[last // 2]))
    return format_html_join(
        "",
        '<text class="tick" x="{}%" y="100%" dy="16" text-anchor="{}">{}</text>',
        ((f"{x:.1f}", anchor, label) for x, anchor, label in ticks),
    )
