from datetime import date

from django.http import FileResponse, HttpResponse
from ninja import Field, Query

from apps.console.receipts.downloads import ReceiptRow, archive_response, receipt_response
from apps.console.shared.api.auth import ApiRequest
from apps.console.shared.api.paging import CountedPageOut, CountedPaging
from apps.console.shared.api.schemas import Body, Router, replying
from apps.receipts.selectors import Selection
from apps.receipts.services import receipt_fetch
from apps.runs.selectors import run_get

router = Router()


class ReceiptFilters(Body):
    since: date | None = Field(None, description="The first day, in the portal's time zone")
    until: date | None = Field(None, description="The last day, which counts in full")
    environment: str = ""
    team: str = ""
    stack: str = ""


class ReceiptsQuery(CountedPaging, ReceiptFilters):
    pass


class ReceiptsOut(CountedPageOut):
    receipts: list[ReceiptRow]
    pending: int = Field(description="Runs that pass the filters, and still wait for a receipt")


@router.get("/runs/{run_id}/receipt", response=dict[str, object])
def get_receipt(request: ApiRequest, run_id: int, number: int | None = None) -> HttpResponse:
    """The signed file for `tfops verify`: the latest, unless `number` names an earlier one."""
    return receipt_response(receipt_fetch(run=run_get(request.auth, run_id), number=number))


@router.get("/receipts", response=ReceiptsOut)
def list_receipts(request: ApiRequest, query: Query[ReceiptsQuery]) -> dict[str, object]:
    """Latest first, by the time at which the run ended."""
    selection = Selection(access=request.auth, **query.filters())
    found = selection.receipts()
    return {
        "receipts": [ReceiptRow.of(receipt) for receipt in found[query.window()]],
        **query.paging(found.count()),
        "pending": selection.owed().count(),
    }


@router.get("/receipts/archive", response=None, openapi_extra=replying("application/zip"))
def get_receipts_archive(request: ApiRequest, query: Query[ReceiptFilters]) -> FileResponse:
    """A zip of the receipts, with an index and the public key."""
    return archive_response(Selection(access=request.auth, **query.model_dump()))
