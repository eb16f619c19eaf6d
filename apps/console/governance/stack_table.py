"""The table of stacks, which can be sorted by any column."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.console.governance.selection import Selection
from apps.console.governance.tables import Table, stack_link
from apps.console.governance.wording import amount
from apps.console.shared.badges import icon
from apps.core.errors import Invalid
from apps.governance.catalogue import Unit
from apps.governance.results import StackRow

NAME = "stacks"

_DEFAULT_SORT = "apply_success_rate"
_LOW_SUCCESS_RATE = 0.9
_NO_DATA = SafeString('<span class="muted" role="img" aria-label="no data">&ndash;</span>')


class _Column(NamedTuple):
    heading: str
    # None for the name.
    unit: Unit | None


# By the field of `StackRow`, which is also the column of the CSV.
_COLUMNS = {
    "slug": _Column("Stack", None),
    "applies": _Column("Applies", "count"),
    "apply_success_rate": _Column("Apply success", "ratio"),
    "plans": _Column("Plans", "count"),
    "plan_success_rate": _Column("Plan success", "ratio"),
    "lock_wait_total": _Column("Lock wait", "seconds"),
    "replaces_applied": _Column("Replaces", "count"),
    "destroys_applied": _Column("Destroys", "count"),
    "lead_time_median": _Column("Median lead time", "seconds"),
    "drift_open": _Column("Open incidents", "count"),
    "policy_blocks": _Column("Blocked", "count"),
    "emergencies": _Column("Emergencies", "count"),
}


def sort_in(given: Mapping[str, str]) -> dict[str, str]:
    """The parameter `sort`, if it was given: a column, after a minus for the highest first."""
    if not (sort := given.get("sort", "").strip()):
        return {}
    if sort.removeprefix("-") not in _COLUMNS:
        message = f"Stacks cannot be sorted by “{sort[:80]}”. Use one of {', '.join(_COLUMNS)}."
        raise Invalid(message, field="sort")
    return {"sort": sort}


def sorted_by(given: Mapping[str, str], url_of: Callable[..., str]) -> Table[StackRow]:
    """`url_of(sort=…)` is the address of the same page in another order."""
    sort = given.get("sort", _DEFAULT_SORT)
    field, descending = sort.removeprefix("-"), sort.startswith("-")
    headings = (_heading(each, sort, url_of) for each in _COLUMNS)
    first = ("A to Z", "Z to A") if field == "slug" else ("lowest first", "highest first")
    by = "name" if field == "slug" else _COLUMNS[field].heading.lower()
    return Table(
        NAME,
        f"Stacks by {by}, {first[descending]}",
        "No stack has anything to show for this period.",
        format_html_join("", "{}", zip(headings)),
        lambda report: _sorted(report.stacks, field, descending),
        _cells,
    )


def _sorted(rows: Sequence[StackRow], field: str, descending: bool) -> list[StackRow]:
    """Among equals the busiest comes first. Those without data come last in either direction."""
    value = attrgetter(field)
    busiest = sorted(rows, key=lambda row: -row.plans - row.applies)
    known = sorted(
        (row for row in busiest if value(row) is not None), key=value, reverse=descending
    )
    return known + [row for row in busiest if value(row) is None]


def _heading(field: str, sort: str, url_of: Callable[..., str]) -> SafeString:
    heading, unit = _COLUMNS[field]
    state, arrow = SafeString(""), SafeString("")
    if sort == field:
        state, arrow, wanted = SafeString(' aria-sort="ascending"'), icon("arrow-up"), f"-{field}"
    elif sort == f"-{field}":
        state, arrow, wanted = SafeString(' aria-sort="descending"'), icon("arrow-down"), field
    else:
        # The first click brings the worst to the top.
        wanted = field if unit in (None, "ratio") else f"-{field}"
    return format_html(
        '<th{}><a id="sort-{}" href="{}" hx-boost="true">{}{}</a></th>',
        *(state, field, url_of(sort=wanted), heading, arrow),
    )


def _cells(row: StackRow, selection: Selection) -> list[str]:
    numbers = (_number(row, field, unit) for field, (_, unit) in _COLUMNS.items() if unit)
    return [stack_link(row, selection), *numbers]


def _number(row: StackRow, field: str, unit: Unit) -> str:
    if (value := getattr(row, field)) is None:
        return _NO_DATA
    text = amount(value, unit)
    if field == "lock_wait_total" and row.lock_wait_is_estimate:
        return f"about {text}"
    if unit == "ratio" and value < _LOW_SUCCESS_RATE:
        return format_html('<strong class="toned tone-danger">{}</strong>', text)
    return text if value else format_html('<span class="muted">{}</span>', text)
