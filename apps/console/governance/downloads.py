"""Reports as CSV. Rates are from 0 to 1, times are in seconds, and no data is an empty cell."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from django.http import StreamingHttpResponse
from django.views.decorators.http import require_safe

from apps.console.governance.filter_form import submitted
from apps.console.governance.selection import Selection, select_by_query
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import csv_response
from apps.core.errors import NotFound
from apps.governance.catalogue import figure_get
from apps.governance.results import ApproverRow, Report, RuleRow, StackRow, TriageRow

Rows = Iterable[Sequence[object]]

_FIGURE_COLUMNS = (
    *("figure", "group", "title", "unit", "from", "to", "time_zone", "value", "previous"),
    *("sample", "sample_of", "is_estimate", "definition"),
)
_TREND_COLUMNS = ("figure", "unit", "from", "to", "value")
_RUN_COLUMNS = {
    "run": "pk",
    "stack": "stack__slug",
    "environment": "stack__environment__slug",
    "kind": "kind",
    "status": "status",
    "emergency": "is_emergency",
    "requester": "requester_name",
    "reason": "reason",
    "commit": "commit",
    "created_at": "created_at",
    "ended_at": "ended_at",
}
_INCIDENT_COLUMNS = {
    "incident": "pk",
    "stack": "stack__slug",
    "environment": "stack__environment__slug",
    "address": "address",
    "triage": "triage",
    "first_seen_at": "first_seen_at",
    "closed_at": "closed_at",
    "resolution": "resolution",
}


@require_safe
def table(request: ConsoleRequest, report_table: str) -> StreamingHttpResponse:
    if report_table not in _TABLES:
        names = ", ".join(_TABLES)
        raise NotFound(f"There is no table named {report_table[:80]!r}. Use one of {names}.")
    header, rows_of = _TABLES[report_table]
    selection = select_by_query(request.access, submitted(request.GET))
    return _download(report_table, selection, header, rows_of(selection.report()))


@require_safe
def trend(request: ConsoleRequest, figure_id: str) -> StreamingHttpResponse:
    figure = figure_get(figure_id)
    selection = select_by_query(request.access, submitted(request.GET))
    rows = _trends(selection.report(), [figure.id])
    return _download(f"{figure.id}-trend", selection, _TREND_COLUMNS, rows)


@require_safe
def behind(request: ConsoleRequest, figure_id: str) -> StreamingHttpResponse:
    figure = figure_get(figure_id)
    selection = select_by_query(request.access, submitted(request.GET))
    columns = _RUN_COLUMNS if figure.behind == "runs" else _INCIDENT_COLUMNS
    rows = selection.behind(figure).values_list(*columns.values()).iterator()
    return _download(f"{figure.id}-{figure.behind}", selection, list(columns), rows)


def _download(
    name: str, selection: Selection, header: Sequence[str], rows: Rows
) -> StreamingHttpResponse:
    scope, period = selection.stack.slug if selection.stack else "governance", selection.period
    return csv_response(f"{scope}-{name}-{period.first}-to-{period.last}", header, rows)


def _figures(report: Report) -> Iterator[Sequence[object]]:
    period = report.period
    for reading in report.readings.values():
        figure = reading.figure
        yield (
            *(figure.id, figure.group, figure.title, figure.unit),
            *(period.first, period.last, period.time_zone, reading.value, reading.previous),
            *(reading.sample, figure.sample_of, reading.is_estimate, figure.definition),
        )


def _trends(report: Report, figure_ids: Iterable[str]) -> Iterator[Sequence[object]]:
    buckets = report.period.buckets
    for figure_id in figure_ids:
        reading = report.readings[figure_id]
        for bucket, value in zip(buckets, reading.trend, strict=True):
            yield figure_id, reading.figure.unit, bucket.first, bucket.last, value


def _reasons(report: Report) -> Iterator[Sequence[object]]:
    for stack in report.attention:
        for reason in stack.reasons:
            yield stack.slug, stack.environment, reason.text, reason.figure_id, reason.run_id


_TABLES: dict[str, tuple[Sequence[str], Callable[[Report], Rows]]] = {
    "figures": (_FIGURE_COLUMNS, _figures),
    "trends": (_TREND_COLUMNS, lambda report: _trends(report, report.readings)),
    "attention": (("stack", "environment", "reason", "figure", "run"), _reasons),
    "triage": (TriageRow._fields, lambda report: report.triage),
    "rules": (RuleRow._fields, lambda report: report.rules),
    "approvers": (ApproverRow._fields, lambda report: report.approvers),
    "stacks": (StackRow._fields, lambda report: report.stacks),
}
