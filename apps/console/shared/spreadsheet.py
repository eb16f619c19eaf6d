"""Tables as CSV, in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice

from django.db.models import Model, QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header

# A spreadsheet may read a cell that starts with one of these as a formula, full-width forms too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_ROWS_PER_CHUNK = 500


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    # Without the BOM, Excel guesses another encoding than UTF-8.
    yield "\ufeff"
    lines = chain([header], rows)
    while batch := list(islice(lines, _ROWS_PER_CHUNK)):
        text = io.StringIO()
        # Quoted, so that where `;` separates cells, no text starts a cell of its own.
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([_cell(value) for value in row] for row in batch)
        yield text.getvalue()


def csv_response(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> StreamingHttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.csv") or ""
    return StreamingHttpResponse(
        csv_text(header, rows),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )


def wants_csv(request: HttpRequest) -> bool:
    return request.GET.get("format") == "csv"


def columns_as_csv(
    name: str, rows: QuerySet[Model], columns: Mapping[str, str]
) -> StreamingHttpResponse:
    """`columns` maps each heading to its lookup."""
    return csv_response(name, list(columns), rows.values_list(*columns.values()).iterator())


def _cell(value: object) -> object:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return value
        case datetime():
            return timezone.localtime(value).isoformat(timespec="seconds")
    text = str(value)
    is_risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_risky else text
