"""Working out each figure for the period, the one before, and every slot of a trend."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from apps.governance.catalogue import FIGURES
from apps.governance.columns import Columns, Window, median, p95
from apps.governance.formulas import APPLIES, CHECKS, FORMULAS, JOBS, Formula
from apps.governance.periods import Period
from apps.governance.punctuality import Punctuality, punctuality_at
from apps.governance.results import Reading
from apps.governance.scope import Scope
from apps.governance.timeline import Slot, Timeline


class _Measured(NamedTuple):
    value: float | None
    sample: int


_NO_DATA = _Measured(None, 0)
# All that a check leaves behind when it finds nothing.
_ROUTINE = ("background_job", "drift_check", "checked")


def window_of(period: Period | Slot) -> Window:
    return int(period.start.timestamp()), int(period.end.timestamp())


def fitted_timeline(period: Period, columns: Columns) -> Timeline:
    """Only the part of the period in which something happened."""
    window = window_of(period)
    if not (everything := columns.extent(window)):
        return Timeline.of(period)
    jobs, automatic = columns.count(JOBS, window), columns.count(["background_job"], window)
    # A few automatic checks hours later must not squeeze a burst of work into one point.
    if automatic * 2 < jobs and (work := columns.extent(window, without=_ROUTINE)):
        close = Timeline.fitted(*work, period.time_zone, jobs=jobs)
        if not close.has_whole_days:
            return close
    return Timeline.fitted(*everything, period.time_zone, jobs=jobs)


def readings_of(scope: Scope, columns: Columns, timeline: Timeline) -> dict[str, Reading]:
    period = scope.period
    # Schedules are sampled once a day, so a shorter slot has no figure for them.
    ends = [slot.end for slot in timeline.slots if timeline.has_whole_days]
    on_schedule = _on_schedule(scope, [period.start, period.end, *ends])
    current, previous, *trend = (
        _measure_all(scope, columns, each, on_schedule.get(each.end, _NO_DATA))
        for each in (
            Slot(period.start, period.end),
            Slot(period.previous.start, period.start),
            *timeline.slots,
        )
    )
    has_estimate = columns.count(["lock_estimate"], window_of(period)) > 0
    return {
        figure.id: Reading(
            figure=figure,
            value=current[figure.id].value,
            sample=current[figure.id].sample,
            previous=previous[figure.id].value,
            trend=[bucket[figure.id].value for bucket in trend],
            is_estimate=has_estimate and figure.id.startswith("lock_wait"),
            previous_sample=previous[figure.id].sample,
        )
        for figure in FIGURES
    }


def _on_schedule(scope: Scope, moments: list[datetime]) -> dict[datetime, _Measured]:
    present = Punctuality.of((member.id, member.punctuality) for member in scope.members)
    stack_ids = {member.id for member in scope.members}
    return {
        moment: _Measured(*(present if moment > scope.now else sampled).share(stack_ids))
        for moment, sampled in punctuality_at(moments).items()
    }


def _measure_all(
    scope: Scope, columns: Columns, slot: Slot, on_schedule: _Measured
) -> dict[str, _Measured]:
    if slot.start > scope.now:
        return dict.fromkeys((figure.id for figure in FIGURES), _NO_DATA)
    window = window_of(slot)
    measured = {name: _measure(formula, columns, window) for name, formula in FORMULAS.items()}
    return measured | _open_items(scope, columns, window) | {"checked_on_schedule": on_schedule}


def _measure(formula: Formula, columns: Columns, window: Window) -> _Measured:
    values, among = columns.values(formula.of, window), columns.count(formula.among, window)
    match formula.method:
        case "median":
            return _Measured(median(values), len(values))
        case "p95":
            return _Measured(p95(values), len(values))
        case "count":
            return _total(len(values), among)
        case "sum":
            return _Measured(float(values.sum()), among) if len(values) else _total(0, among)
        case "share":
            return _Measured(len(values) / among, among) if among else _NO_DATA
        case "top_share":
            if not (among and len(values)):
                return _NO_DATA
            return _Measured(int(np.unique(values, return_counts=True)[1].max()) / among, among)


def _open_items(scope: Scope, columns: Columns, window: Window) -> dict[str, _Measured]:
    start, end = window
    incidents, emergencies = columns.incidents, columns.emergencies
    ages = min(end, scope.now.timestamp()) - incidents.since[incidents.open_at(end)]
    made = np.count_nonzero((emergencies.since >= start) & (emergencies.since < end))
    applies = columns.count(APPLIES, window)
    return {
        "drift_open": _total(len(ages), columns.count(CHECKS, window)),
        "drift_age_median": _Measured(median(ages), len(ages)),
        "emergencies": _total(int(made), applies),
        "emergencies_unreviewed": _total(len(emergencies.open_at(end)), applies),
    }


def _total(count: int, among: int) -> _Measured:
    """Nothing found is 0 only if there was something to find it in."""
    return _Measured(count, among) if count or among else _NO_DATA
