"""A report in a few sentences: how much was done, and what changed against the period before."""

from collections.abc import Sequence
from typing import NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import capfirst, get_text_list

from apps.console.governance.selection import Selection
from apps.console.governance.wording import amount, counted
from apps.governance.results import Reading, Report

# The figures whose change is worth a mention, as a sentence names them.
_SUBJECTS = {
    "apply_success_rate": "apply success",
    "plan_success_rate": "plan success",
    "failed_verifications": "failed verifications",
    "lead_time_median": "median lead time",
    "approval_wait_median": "median approval wait",
    "queue_wait_median": "median queue wait",
    "plan_duration_median": "median plan duration",
    "apply_duration_median": "median apply duration",
    "recovery_median": "median time to recover",
    "lock_wait_total": "lock wait",
    "lock_timeouts": "lock time-outs",
    "drift_open": "open drift incidents",
    "drift_age_median": "median age of open drift",
    "drift_resolve_median": "median time to resolve drift",
    "checked_on_schedule": "stacks checked on schedule",
    "manual_changes": "outside changes",
    "outside_state_writes": "outside state writes",
    "policy_blocks": "blocked plans",
    "policy_exempted": "exempted findings",
    "emergencies": "emergency changes",
    "emergencies_unreviewed": "unreviewed emergencies",
    "stale_approvals": "stale approvals",
    "top_approver_share": "reliance on one approver",
}
_MOST_CHANGES = 2
# Of these, no news is news too.
_WATCHED = {
    "apply_success_rate": "apply success",
    "lead_time_median": "lead time",
    "lock_wait_total": "lock wait",
    "drift_open": "open drift",
}


class Sentence(NamedTuple):
    icon: str
    tone: str
    text: str


def sentences(report: Report, selection: Selection) -> list[Sentence]:
    """Empty if there is nothing to measure."""
    readings = report.readings.values()
    if all(reading.value is None for reading in readings):
        return []
    work = Sentence("activity", "info", _work(report))
    if all(reading.change is None for reading in readings):
        alone = Sentence("history", "neutral", "The period before has nothing to compare with.")
        return [work, *_pace(report), alone]
    # Whether changes succeed comes before all else.
    moved = sorted(
        (each for each in readings if each.figure.id in _SUBJECTS and _has_moved(each)),
        key=lambda each: (not each.figure.id.endswith("success_rate"), -each.notable_change),
    )
    changes = [
        Sentence(icon, tone, _changes(verdict, found, selection))
        for is_better, icon, tone, verdict in (
            (False, "circle-alert", "danger", "Worse"),
            (True, "circle-check", "success", "Better"),
        )
        if (found := [each for each in moved if each.is_better is is_better])
    ]
    return [work, *changes, *_steady(report)]


def _has_moved(reading: Reading) -> bool:
    """Rounding can make two rates read the same."""
    unit = reading.figure.unit
    return bool(reading.notable_change) and amount(reading.value, unit) != amount(
        reading.previous, unit
    )


def _steady(report: Report) -> list[Sentence]:
    compared = (report.readings[each] for each in _WATCHED)
    names = [
        _WATCHED[each.figure.id]
        for each in compared
        if each.change is not None and not _has_moved(each)
    ]
    text = f"{capfirst(get_text_list([*names], 'and'))} held steady."
    return [Sentence("equal", "neutral", text)] if names else []


def _work(report: Report) -> str:
    plans, applies = (report.readings[f"{each}_success_rate"] for each in ("plan", "apply"))
    now = f"{counted(plans.sample, 'plans')} and {counted(applies.sample, 'applies')} ran"
    if plans.previous_sample or applies.previous_sample:
        before = f"{plans.previous_sample:,} and {applies.previous_sample:,}"
        return f"{now}, against {before} the period before."
    failures = [
        counted(failed, each.figure.sample_of)
        for each in (plans, applies)
        if (failed := round(each.sample * (1 - (each.value or 0))))
    ]
    if failures:
        return f"{now}, of which {' and '.join(failures)} did not succeed."
    return f"{now}, with no failure." if plans.sample or applies.sample else "No plan or apply ran."


def _pace(report: Report) -> list[Sentence]:
    if (median := report.readings["lead_time_median"].value) is None:
        return []
    text = f"The median change took {amount(median, 'seconds')} from request to applied."
    return [Sentence("timer", "info", text)]


def _changes(verdict: str, readings: Sequence[Reading], selection: Selection) -> SafeString:
    clauses = (
        (
            selection.url("figure", each.figure.id),
            _SUBJECTS[each.figure.id],
            "rose" if (each.change or 0) > 0 else "fell",
            amount(each.previous, each.figure.unit),
            amount(each.value, each.figure.unit),
        )
        for each in readings[:_MOST_CHANGES]
    )
    text = format_html_join(", and ", '<a href="{}">{}</a> {} from {} to {}', clauses)
    if more := len(readings[_MOST_CHANGES:]):
        text = format_html("{} (and {})", text, counted(more, "more figures"))
    return format_html("<strong>{}:</strong> {}.", verdict, text)
