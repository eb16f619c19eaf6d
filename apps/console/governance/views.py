"""The report on many stacks or on one, and the pages under it."""

from functools import partial
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.html import format_html_join
from django.utils.safestring import SafeString
from django.views.decorators.http import require_safe

from apps.console.governance import filter_form, layout, stack_table, summary, tables, tiles
from apps.console.governance.selection import LOOKUPS, Selection, select, select_by_query
from apps.console.governance.wording import extent, name_of, span
from apps.console.runs.rows import run_rows
from apps.console.shared.paging import Pager
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Invalid
from apps.governance.catalogue import FIGURES, figure_get
from apps.governance.results import Report
from apps.stacks.models import Stack

_ROWS_ON_REPORT = 10
_GRAVEST_ON_REPORT = 3
_TABLES_OF_TAB: dict[str, tuple[tables.Table[Any], ...]] = {
    "drift": (tables.TRIAGE,),
    "controls": (tables.RULES, tables.APPROVERS),
}
_DEFINITIONS = format_html_join(
    "", "<div><dt>{}</dt><dd>{}</dd></div>", ((name_of(each), each.definition) for each in FIGURES)
)


class Excerpt(NamedTuple):
    """The first rows of a table."""

    table: tables.Table[Any]
    shown: int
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
    report = selection.report(fitted=True)
    readings = layout.sharing_a_chart(figure.id, report)
    page = Paginator(selection.behind(figure), 25).get_page(request.GET.get("page"))
    context = {
        **_scope(selection, report),
        "figure": figure,
        "name": name_of(figure),
        "tile": tiles.Tiles(report, selection).alone(readings),
        "trend": tables.trend_table(readings, report.timeline),
        "trend_csv_url": selection.url("figure-trend-csv", figure.id),
        "behind_csv_url": selection.url("figure-behind-csv", figure.id),
        "pager": Pager(page, request.GET, anchor="#behind"),
        "rows": run_rows(page) if figure.behind == "runs" else [],
    }
    return render(request, "governance/figure.html", context)


@require_safe
def table_page(request: ConsoleRequest, report_table: str) -> HttpResponse:
    given = filter_form.submitted(request.GET)
    selection = select_by_query(request.access, given)
    table: tables.Table[Any]
    if report_table == stack_table.NAME:
        url_of = partial(selection.url, "report-table", report_table)
        table = stack_table.sorted_by(stack_table.sort_in(given), url_of)
    else:
        table = tables.table_get(report_table)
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
        kept = layout.tab_in(given) | stack_table.sort_in(given)
        selection = select(request.access, given, stack)
    except Invalid as refusal:
        context, bad, status = {"refusal": refusal.detail}, refusal.field, refusal.status
    else:
        context, period = _report(selection, kept) | {"kept": kept.items()}, selection.period
    context |= {
        "stack": stack,
        "period_fields": filter_form.period_fields(given, period, bad),
        "stack_fields": [] if stack else filter_form.stack_fields(request.access, given, bad),
    }
    return render(request, "governance/report.html", context, status=status)


def _report(selection: Selection, kept: dict[str, str]) -> dict[str, object]:
    """`kept` has the tab and the order, which a change of the other leaves as they are."""
    if not selection.stacks.exists():
        return {"is_narrowed": not selection.filters.keys().isdisjoint(LOOKUPS)}
    report = selection.report(fitted=True)
    drawn = tiles.Tiles(report, selection)
    url_of = partial(selection.report_url, **kept)
    order = stack_table.sort_in(kept)
    stacks = stack_table.sorted_by(order, url_of)
    return {
        **_scope(selection, report),
        "summary": summary.sentences(report, selection),
        "attention": _attention(report, selection),
        "headlines": drawn.panel(layout.HEADLINES),
        "stacks": None if selection.stack else _excerpt(stacks, report, selection, **order),
        "tabs": [
            {
                "name": name,
                "title": tab.title,
                "url": url_of(tab=name),
                "is_current": name == kept.get("tab", layout.FIRST_TAB),
                "panel": drawn.panel(tab.figure_ids),
                "excerpts": [
                    _excerpt(each, report, selection) for each in _TABLES_OF_TAB.get(name, ())
                ],
            }
            for name, tab in layout.TABS.items()
        ],
        "definitions": _DEFINITIONS,
        "figures_csv_url": selection.url("report-table-csv", "figures"),
        "trends_csv_url": selection.url("report-table-csv", "trends"),
    }


def _attention(report: Report, selection: Selection) -> dict[str, object]:
    """Every reason of the one stack, or the gravest reason of the gravest stacks."""
    gravest = report.attention[:_GRAVEST_ON_REPORT]
    return {
        "total": len(report.attention),
        "rows": [
            (tables.stack_link(row, selection), tables.reason_link(row.slug, reason, selection))
            for row in gravest
            for reason in (row.reasons if selection.stack else row.reasons[:1])
        ],
        "has_more_reasons": any(len(row.reasons) > 1 for row in gravest),
        "all_url": selection.url("report-table", tables.ATTENTION.name),
        "csv_url": selection.url("report-table-csv", tables.ATTENTION.name),
    }


def _excerpt(
    table: tables.Table[Any], report: Report, selection: Selection, **order: str
) -> Excerpt:
    rows = table.rows(report)
    return Excerpt(
        table,
        min(len(rows), _ROWS_ON_REPORT),
        len(rows),
        table.markup(rows[:_ROWS_ON_REPORT], selection),
        selection.url("report-table-csv", table.name),
        selection.url("report-table", table.name, **order) if len(rows) > _ROWS_ON_REPORT else "",
    )


def _scope(selection: Selection, report: Report) -> dict[str, object]:
    """What it takes to state the filters in words."""
    covers_the_period = report.timeline.has_whole_days and report.timeline.days == report.period
    return {
        "selection": selection,
        "stack": selection.stack,
        "stack_count": selection.stacks.count(),
        "narrowed_by": [item for item in selection.filters.items() if item[0] in LOOKUPS],
        "span": span(report.period),
        "previous_span": span(report.period.previous),
        "extent": f"by {report.period.step}" if covers_the_period else extent(report.timeline),
        "rolled_up_at": report.rolled_up_at,
    }
