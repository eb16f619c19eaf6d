from django import template

from apps.receipts.models import Receipt
from apps.runs.models import Run

register = template.Library()


@register.filter
def superseded_receipts(run: Run) -> list[Receipt]:
    return list(run.receipts.exclude(result=run.status).defer("document").order_by("number"))


@register.filter
def receipt_file_name(run: Run, superseded: list[Receipt]) -> str:
    """Known without the receipt, which may be issued a moment after the page is drawn."""
    return Receipt(run=run, number=len(superseded) + 1).file_name
