"""One receipt as a file, and a selection of them as a zip that explains itself."""

import tempfile
from contextlib import ExitStack
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.http import FileResponse, HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone

from apps.audit import signing
from apps.console.receipts.listing import COLUMNS, ReceiptRow
from apps.console.shared.spreadsheet import csv_text
from apps.core.errors import Invalid
from apps.receipts.models import Receipt
from apps.receipts.selectors import Selection
from apps.receipts.services import receipts_complete
from iacportal.signed import key_id

MAX_ARCHIVED = 10_000
_DOCUMENTS_IN_MEMORY = 50


def receipt_response(receipt: Receipt) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{receipt.file_name}"'}
    return HttpResponse(receipt.document, content_type="application/json", headers=headers)


def archive_response(selection: Selection) -> FileResponse:
    if (count := selection.receipts().count()) > MAX_ARCHIVED:
        raise Invalid(
            f"An archive holds at most {MAX_ARCHIVED:,} receipts, and {count:,} match. "
            "Choose a shorter period, or one environment, team or stack.",
            code="too_many_receipts",
        )
    receipts_complete(selection)
    name = "-".join(str(part) for part in ("receipts", selection.since, selection.until) if part)
    return FileResponse(_archive(selection), as_attachment=True, filename=f"{name}.zip")


def _archive(selection: Selection) -> IO[bytes]:
    """On disk, and whole before it is sent: a failure must not look like a short archive."""
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(tempfile.TemporaryFile())
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            _fill(archive, selection)
        file.seek(0)
        unless_whole.pop_all()
    return file


def _fill(archive: ZipFile, selection: Selection) -> None:
    # First, so that a receipt that is issued meanwhile is not both absent and uncounted.
    pending = selection.owed().count()
    rows = []
    for receipt in selection.receipts(with_documents=True).iterator(_DOCUMENTS_IN_MEMORY):
        archive.writestr(f"receipts/{receipt.file_name}", receipt.document)
        rows.append(ReceiptRow.of(receipt))
    context = {
        "rows": rows,
        "pending": pending,
        "selection": selection,
        "portal": settings.PORTAL_URL,
        "key_id": key_id(signing.public_key()),
        "made_at": timezone.now(),
    }
    archive.writestr("index.html", render_to_string("receipts/index.html", context))
    archive.writestr("index.csv", "".join(csv_text(COLUMNS, (row.cells() for row in rows))))
    archive.writestr("README.txt", render_to_string("receipts/readme.txt", context))
    archive.writestr("iacportal.pub", signing.public_key_pem())
