"""Where each figure stands on a report: among the headlines, or under which tab."""

from collections.abc import Mapping
from typing import NamedTuple

from apps.core.errors import Invalid
from apps.governance.catalogue import FIGURES
from apps.governance.results import Reading, Report

# A 95th percentile has no place of its own. It goes where its median does.
_MEDIAN_OF = {
    figure.id: figure.id.replace("_p95", "_median")
    for figure in FIGURES
    if figure.id.endswith("_p95")
}
_P95_OF = {median: p95 for p95, median in _MEDIAN_OF.items()}

HEADLINES = (
    *("apply_success_rate", "plan_success_rate", "lead_time_median"),
    *("lock_wait_total", "replaces_applied", "drift_open"),
)


class Tab(NamedTuple):
    title: str
    figure_ids: list[str]


def _tab(title: str, *groups: str) -> Tab:
    found = (figure.id for group in groups for figure in FIGURES if figure.group == group)
    return Tab(title, [each for each in found if each not in (*HEADLINES, *_MEDIAN_OF)])


TABS = {
    "speed": _tab("Speed", "Duration", "Waiting", "Lock wait"),
    "runs": _tab("Runs", "Success", "Time to recover", "Replaces and destroys", "Counted apart"),
    "drift": _tab("Drift", "Drift", "Manual changes"),
    "controls": _tab("Controls", "Policy", "Emergency changes", "Health of the control"),
    "definitions": _tab("Definitions"),
}
FIRST_TAB = next(iter(TABS))


def tab_in(given: Mapping[str, str]) -> dict[str, str]:
    """The parameter `tab`, if it was given."""
    if not (name := given.get("tab", "").strip()):
        return {}
    if name not in TABS:
        message = f"There is no tab named “{name[:80]}”. Use one of {', '.join(TABS)}."
        raise Invalid(message, field="tab")
    return {"tab": name}


def tab_of(figure_id: str) -> str | None:
    """None for a headline."""
    placed = _MEDIAN_OF.get(figure_id, figure_id)
    return next((name for name, tab in TABS.items() if placed in tab.figure_ids), None)


def sharing_a_chart(figure_id: str, report: Report) -> list[Reading]:
    """A median and its 95th percentile, given either. Any other figure is alone."""
    first = _MEDIAN_OF.get(figure_id, figure_id)
    return [report.readings[each] for each in (first, _P95_OF.get(first)) if each]
