"""A receipt as one row, which the CSV, the archive's index and the API share."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime

from django.db.models import QuerySet

from apps.receipts.models import Receipt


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
