"""The report on many stacks or on one, and the pages under it."""

from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from apps.console.governance import filter_form, tables, tiles
from apps.console.governance.selection import LOOKUPS, Selection, select, select_by_query
from apps.console.governance.wording import span
from apps.console.runs.rows import run_rows
from apps.console.shared.paging import Pager
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Invalid
from apps.governance.catalogue import figure_get
from apps.governance.results import Report
from apps.stacks.models import Stack

_ROWS_ON_REPORT = 6
_TABLE_OF_GROUP: dict[str, tables.Table[Any]] = {
    "Manual changes": tables.TRIAGE,
    "Policy": tables.RULES,
    "Health of the control": tables.APPROVERS,
}


class Excerpt(NamedTuple):
    """The first rows of a table."""

    table: tables.Table[Any]
    total: int
    markup: SafeString
    csv_url: str
    # Empty if these are all.
    all_url: str


@require_safe
def of_fleet(request: ConsoleRequest) -> HttpResponse:
    return _report_page(request, None)


@require_safe
def of_stack(request: ConsoleRequest, slug: str) -> HttpResponse:
    return _report_page(request, request.access.stack(slug))


@require_safe
def figure_page(request: ConsoleRequest, figure_id: str) -> HttpResponse:
    figure = figure_get(figure_id)
    selection = select_by_query(request.access, filter_form.submitted(request.GET))
    report = selection.report()
    reading = report.readings[figure.id]
    page = Paginator(selection.behind(figure), 25).get_page(request.GET.get("page"))
    context = {
        **_scope(selection, report),
        "figure": figure,
        "current_value": tiles.current_value(reading),
        "chart": tiles.Trends(report.period).chart(reading),
        "trend": tables.trend_table(reading, report.period),
        "trend_csv_url": selection.url("figure-trend-csv", figure.id),
        "behind_csv_url": selection.url("figure-behind-csv", figure.id),
        "pager": Pager(page, request.GET, anchor="#behind"),
        "rows": run_rows(page) if figure.behind == "runs" else [],
    }
    return render(request, "governance/figure.html", context)


@require_safe
def table_page(request: ConsoleRequest, report_table: str) -> HttpResponse:
    table = tables.table_get(report_table)
    selection = select_by_query(request.access, filter_form.submitted(request.GET))
    report = selection.report()
    page = Paginator(table.rows(report), 50).get_page(request.GET.get("page"))
    context = {
        **_scope(selection, report),
        "table": table,
        "markup": table.markup(page, selection),
        "csv_url": selection.url("report-table-csv", table.name),
        "pager": Pager(page, request.GET),
    }
    return render(request, "governance/table.html", context)


def _report_page(request: ConsoleRequest, stack: Stack | None) -> HttpResponse:
    given, period, bad, status = filter_form.submitted(request.GET), None, "", 200
    context: dict[str, object]
    try:
        selection = select(request.access, given, stack)
    except Invalid as refusal:
        context, bad, status = {"refusal": refusal.detail}, refusal.field, refusal.status
    else:
        context, period = _report(selection), selection.period
    context |= {
        "stack": stack,
        "period_fields": filter_form.period_fields(given, period, bad),
        "stack_fields": [] if stack else filter_form.stack_fields(request.access, given, bad),
    }
    return render(request, "governance/report.html", context, status=status)


def _report(selection: Selection) -> dict[str, object]:
    if not selection.stacks.exists():
        return {"is_narrowed": not selection.filters.keys().isdisjoint(LOOKUPS)}
    report = selection.report()
    excerpts = {
        group: _excerpt(table, report, selection) for group, table in _TABLE_OF_GROUP.items()
    }
    return {
        **_scope(selection, report),
        "has_data": any(reading.value is not None for reading in report.readings.values()),
        "attention": _excerpt(tables.ATTENTION, report, selection),
        "headlines": tiles.headlines(report),
        "groups": [(group, excerpts.get(group.title)) for group in tiles.groups(report, selection)],
        "stacks": None if selection.stack else _excerpt(tables.STACKS, report, selection),
        "figures_csv_url": selection.url("report-table-csv", "figures"),
        "trends_csv_url": selection.url("report-table-csv", "trends"),
    }


def _excerpt(table: tables.Table[Any], report: Report, selection: Selection) -> Excerpt:
    rows = table.rows(report)
    return Excerpt(
        table,
        len(rows),
        table.markup(rows[:_ROWS_ON_REPORT], selection),
        selection.url("report-table-csv", table.name),
        selection.url("report-table", table.name) if len(rows) > _ROWS_ON_REPORT else "",
    )


def _scope(selection: Selection, report: Report) -> dict[str, object]:
    """What it takes to state the filters in words."""
    return {
        "selection": selection,
        "stack": selection.stack,
        "stack_count": selection.stacks.count(),
        "narrowed_by": [item for item in selection.filters.items() if item[0] in LOOKUPS],
        "span": span(report.period),
        "previous_span": span(report.period.previous),
        "rolled_up_at": report.rolled_up_at,
    }
