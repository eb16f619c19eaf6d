"""The everyday lists as CSV: all their rows, under the page's own filters."""

from collections.abc import Iterator, Mapping

from django.db.models import Model, QuerySet
from django.http import HttpRequest, StreamingHttpResponse

from apps.console.shared import badge_styles
from apps.console.shared.spreadsheet import csv_response

# Each maps a heading to its column.
RUNS = {
    "run": "pk",
    "stack": "stack__slug",
    "environment": "stack__environment__slug",
    "kind": "kind",
    "mode": "mode",
    "emergency": "is_emergency",
    "status": "status",
    "verification": "verification__verdict",
    "requester": "requester_name",
    "reason": "reason",
    "commit": "commit",
    "requested": "created_at",
    "ended": "ended_at",
    **{action: f"summary__{action}" for action in badge_styles.ACTIONS},
}
STACKS = {
    "stack": "slug",
    "environment": "environment__slug",
    "team": "owner_team__name",
    "repository": "repository__name",
    "path": "path",
    "engine": "engine",
    "last run": "last_run",
    "drift": "drift",
    "resources": "inventory__resource_count",
}
RESOURCES = {
    "address": "address",
    "mode": "mode",
    "type": "type",
    "id": "provider_id",
    "provider": "provider",
    "status": "status",
}
VERSIONS = {
    "serial": "serial",
    "lineage": "lineage",
    "stored": "created_at",
    "bytes": "size",
    "run": "run",
    "snapshot": "is_snapshot",
    "written outside": "written_outside",
}
FREEZES = {
    "environment": "environment__slug",
    "stack": "stack__slug",
    "reason": "reason",
    "from": "starts_at",
    "until": "ends_at",
    "cron": "cron",
    "time zone": "time_zone",
    "length": "length",
    "declared by": "declared_by",
}
INCIDENTS = {
    "incident": "pk",
    "stack": "stack__slug",
    "environment": "stack__environment__slug",
    "address": "address",
    "team": "stack__owner_team__name",
    "assignee": "assignee__username",
    "triage": "triage",
    "first seen": "first_seen_at",
    "last seen": "last_seen_at",
    "closed": "closed_at",
}


def wants_csv(request: HttpRequest) -> bool:
    return request.GET.get("format") == "csv"


def columns_as_csv(
    name: str, rows: QuerySet[Model], columns: Mapping[str, str]
) -> StreamingHttpResponse:
    values: Iterator[tuple[object, ...]] = rows.values_list(*columns.values()).iterator()
    return csv_response(name, list(columns), values)
