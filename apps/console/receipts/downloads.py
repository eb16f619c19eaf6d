"""Receipts to download: one as a file, and a selection as rows or as a zip that explains itself."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, fields
from datetime import datetime
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.db.models import QuerySet
from django.http import FileResponse, HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone

from apps.audit import signing
from apps.console.shared.spreadsheet import csv_text
from apps.core.errors import Invalid
from apps.receipts.models import Receipt
from apps.receipts.selectors import Selection
from apps.receipts.services import receipts_complete
from iacportal.signed import key_id

MAX_ARCHIVED = 10_000
_DOCUMENTS_IN_MEMORY = 50


# The CSV, the archive's index and the API share it.
@dataclass(frozen=True)
class ReceiptRow:
    run: int
    number: int
    stack: str
    environment: str
    kind: str
    emergency: bool
    ended_at: datetime
    result: str
    verification: str | None
    requester: str
    approvers: list[str]
    serial_before: int | None
    serial_after: int | None
    commit: str
    digest: str
    superseded: bool
    file: str

    @classmethod
    def of(cls, receipt: Receipt) -> "ReceiptRow":
        run = receipt.run
        return cls(
            run=run.pk,
            number=receipt.number,
            stack=receipt.stack.slug,
            environment=receipt.environment,
            kind=run.kind,
            emergency=run.is_emergency,
            ended_at=receipt.ended_at,
            result=receipt.result,
            verification=receipt.verification or None,
            requester=run.requester_name,
            approvers=receipt.approvers,
            serial_before=receipt.serial_before,
            serial_after=receipt.serial_after,
            commit=run.commit,
            digest=run.digest,
            superseded=receipt.is_superseded,
            file=receipt.file_name,
        )

    def cells(self) -> list[object]:
        return list((vars(self) | {"approvers": ", ".join(self.approvers)}).values())


COLUMNS = [field.name for field in fields(ReceiptRow)]


def cells_of(receipts: QuerySet[Receipt]) -> Iterator[list[object]]:
    return (ReceiptRow.of(receipt).cells() for receipt in receipts.iterator())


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
