"""A trend as SVG.

The plot stretches to its box, while labels are placed in percent and keep their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, groupby

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

_SECONDS_IN = {"d": 86400, "h": 3600, "min": 60, "s": 1}
_BAR_SHARE_OF_SLOT = 0.7
_WIDEST_BAR = 8
# A zero is a sliver, which tells it from a gap.
_LOWEST_BAR = 1.5


@dataclass(frozen=True)
class Axis:
    """From zero to `top`, with evenly spaced labels from the bottom up."""

    top: float
    labels: tuple[str, str, str]

    def y(self, value: float) -> float:
        return 100 - 100 * value / self.top


SHARE_AXIS = Axis(1, ("0%", "50%", "100%"))


def count_axis(highest: float) -> Axis:
    step = _round_step(highest / 2)
    return Axis(2 * step, ("0", _short(step), _short(2 * step)))


def time_axis(highest: float) -> Axis:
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
    title: str, labels: Sequence[str], values: Sequence[float | None], axis: Axis, *, bars: bool
) -> SafeString:
    """A value of None leaves a gap."""
    slot = 100 / len(values)
    points = [
        None if value is None else (slot * (index + 0.5), axis.y(value))
        for index, value in enumerate(values)
    ]
    return format_html(
        '<svg class="chart" role="img"><title>{}</title>'
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
        '<path class="chart-grid" d="M0 0H100M0 50H100"/>'
        '<path class="chart-axis" d="M0 0V100H100"/>{}</svg>{}{}</svg>',
        title,
        _bars(points, slot) if bars else _line(points),
        format_html(
            '<g text-anchor="end"><text x="-6" y="100%" dy="4">{}</text>'
            '<text x="-6" y="50%" dy="4">{}</text><text x="-6" dy="4">{}</text></g>',
            *axis.labels,
        ),
        _time_labels(labels, slot),
    )


def _bars(points: Sequence[tuple[float, float] | None], slot: float) -> SafeString:
    width = min(slot * _BAR_SHARE_OF_SLOT, _WIDEST_BAR)
    outline = "".join(
        f"M{x - width / 2:.2f} 100V{min(y, 100 - _LOWEST_BAR):.1f}h{width:.2f}V100z"
        for x, y in filter(None, points)
    )
    return format_html('<path class="chart-bars" d="{}"/>', outline)


def _line(points: Sequence[tuple[float, float] | None]) -> SafeString:
    stretches = [
        [f"{x:.1f} {y:.1f}" for x, y in filter(None, stretch)]
        for has_data, stretch in groupby(points, key=bool)
        if has_data
    ]
    # The dots show where a stretch ends, and are all there is of a lone point.
    ends = dict.fromkeys(end for stretch in stretches for end in (stretch[0], stretch[-1]))
    return format_html(
        '<path class="chart-line" d="{}"/><path class="chart-dots" d="{}"/>',
        "".join("M" + "L".join(stretch) for stretch in stretches),
        "".join(f"M{end}h0" for end in ends),
    )


def _time_labels(labels: Sequence[str], slot: float) -> SafeString:
    last = len(labels) - 1
    if last < 3:
        ticks = [(slot * (index + 0.5), "middle", label) for index, label in enumerate(labels)]
    else:
        middle = (slot * (last // 2 + 0.5), "middle", labels[last // 2])
        ticks = [(0, "start", labels[0]), middle, (100, "end", labels[last])]
    return format_html_join(
        "",
        '<text x="{}%" y="100%" dy="16" text-anchor="{}">{}</text>',
        ((f"{x:.1f}", anchor, label) for x, anchor, label in ticks),
    )
