"""Working out each figure for the period, the one before, and every bucket."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from apps.governance.catalogue import FIGURES
from apps.governance.columns import Columns, Window, median, p95
from apps.governance.formulas import APPLIES, CHECKS, FORMULAS, Formula
from apps.governance.periods import Period
from apps.governance.results import Reading
from apps.governance.scope import Scope


class _Measured(NamedTuple):
    value: float | None
    sample: int


_NO_DATA = _Measured(None, 0)


def window_of(period: Period) -> Window:
    return int(period.start.timestamp()), int(period.end.timestamp())


def readings_of(scope: Scope, columns: Columns) -> dict[str, Reading]:
    period = scope.period
    current, previous, *trend = (
        _measure_all(scope, columns, each) for each in (period, period.previous, *period.buckets)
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
        )
        for figure in FIGURES
    }


def _measure_all(scope: Scope, columns: Columns, period: Period) -> dict[str, _Measured]:
    if period.start > scope.now:
        return dict.fromkeys((figure.id for figure in FIGURES), _NO_DATA)
    window = window_of(period)
    measured = {name: _measure(formula, columns, window) for name, formula in FORMULAS.items()}
    return measured | _open_items(scope, columns, window, period.end)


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


def _open_items(
    scope: Scope, columns: Columns, window: Window, moment: datetime
) -> dict[str, _Measured]:
    start, end = window
    incidents, emergencies = columns.incidents, columns.emergencies
    ages = min(end, scope.now.timestamp()) - incidents.since[incidents.open_at(end)]
    made = np.count_nonzero((emergencies.since >= start) & (emergencies.since < end))
    applies = columns.count(APPLIES, window)
    stack_ids = {member.id for member in scope.members}
    return {
        "drift_open": _total(len(ages), columns.count(CHECKS, window)),
        "drift_age_median": _Measured(median(ages), len(ages)),
        "checked_on_schedule": _Measured(*scope.punctuality[moment].share(stack_ids)),
        "emergencies": _total(int(made), applies),
        "emergencies_unreviewed": _total(len(emergencies.open_at(end)), applies),
    }


def _total(count: int, among: int) -> _Measured:
    """Nothing found is 0 only if there was something to find it in."""
    return _Measured(count, among) if count or among else _NO_DATA
