import re

import pytest
from django.utils.html import strip_tags

from apps.console.governance import charts, wording
from apps.governance.catalogue import figure_get
from apps.governance.results import Reading


def path_of(name, values, *, bars=False):
    svg = charts.chart("Title", ["day"] * len(values), values, charts.SHARE_AXIS, bars=bars)
    return re.search(f'class="chart-{name}" d="([^"]*)"', svg)[1]


def reading(figure_id, value, previous=None, *, sample=5, is_estimate=False):
    return Reading(figure_get(figure_id), value, sample, previous, [], is_estimate)


def test_a_line_breaks_where_there_is_no_data_and_a_lone_point_shows():
    values = [1, 0.5, None, 0, None]
    assert path_of("line", values) == "M10.0 0.0L30.0 50.0M70.0 100.0"
    assert "M70.0 100.0h0" in path_of("dots", values)


def test_a_gap_is_bridged_apart_from_the_line():
    assert path_of("gaps", [1, 0.5, None, 0, None]) == "M30.0 50.0L70.0 100.0"


@pytest.mark.parametrize(
    ("lowest", "highest", "labels"),
    [
        (0.9, 1, ("90%", "95%", "100%")),
        (0.75, 1, ("50%", "75%", "100%")),
        (0.02, 0.15, ("0%", "10%", "20%")),
        (0.4, 0.6, ("0%", "50%", "100%")),
    ],
)
def test_an_axis_of_rates_closes_in_on_them(lowest, highest, labels):
    axis = charts.share_axis(lowest, highest)
    assert axis.labels == labels
    assert 0 <= axis.y(highest) < axis.y(lowest) <= 100


def test_a_zero_has_a_sliver_of_a_bar_and_a_gap_has_none():
    assert re.findall(r"100V([\d.]+)h", path_of("bars", [1, None, 0], bars=True)) == ["0.0", "98.5"]


@pytest.mark.parametrize(
    ("axis", "highest", "labels"),
    [
        (charts.count_axis, 0, ("0", "1", "2")),
        (charts.count_axis, 7, ("0", "4", "8")),
        (charts.count_axis, 900, ("0", "500", "1k")),
        (charts.time_axis, 0.2, ("0", "0.1 s", "0.2 s")),
        (charts.time_axis, 1.2, ("0", "1 s", "2 s")),
        (charts.time_axis, 330, ("0", "3 min", "6 min")),
        (charts.time_axis, 11 * 86400, ("0", "10 d", "20 d")),
    ],
)
def test_an_axis_has_round_steps_and_holds_the_highest_value(axis, highest, labels):
    assert axis(highest).labels == labels
    assert axis(highest).top >= highest


def test_a_chart_has_a_title_and_labels_on_both_axes():
    svg = charts.chart("A < B", list("abcde"), [1] * 5, charts.SHARE_AXIS, bars=False)
    assert "<title>A &lt; B</title>" in svg
    assert re.findall(r">([^<]+)</text>", svg) == ["0%", "50%", "100%", "a", "c", "e"]


@pytest.mark.parametrize(
    ("figure_id", "value", "previous", "said"),
    [
        ("plan_success_rate", 0.9, 0.8, "Better: up from 80%"),
        ("lead_time_median", 600, 120, "Worse: up from 2 min"),
        ("lead_time_median", 60, 2334, "Better: down from 39 min"),
        ("drift_open", 0, 3, "Better: down from 3"),
        ("drift_open", 152, 142, "Up from 142"),
        ("queue_wait_median", 0.4, 0.1, "Up from 0.1 s"),
        ("apply_success_rate", 0.96, 0.98, "Worse: down from 98%"),
        ("previews", 2, 1200, "Down from 1,200"),
        ("plan_success_rate", 0.901, 0.9, "Same as before"),
        ("plan_success_rate", None, 0.9, ""),
        ("plan_success_rate", 0.9, None, ""),
    ],
)
def test_a_comparison_is_in_words_and_needs_data_on_both_sides(figure_id, value, previous, said):
    assert strip_tags(wording.comparison(reading(figure_id, value, previous))).strip() == said


def test_a_figure_says_what_it_rests_on_and_whether_it_is_an_estimate():
    assert wording.basis(reading("apply_success_rate", 1, sample=1)) == "from 1 apply"
    estimate = reading("lock_wait_total", 9, is_estimate=True)
    assert wording.basis(estimate) == "estimated from 5 jobs"
