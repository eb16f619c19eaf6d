import msgspec

from apps.promotions.models import PromotionRecord
from apps.promotions.record import Record
from apps.runs.models import Run


def record_store(*, run: Run, record: Record) -> None:
    """The caller holds the run's lock. A stack that is in no chain keeps nothing."""
    if record.comparison or run.stack.promoted_to.exists():
        PromotionRecord.objects.create(run=run, content=msgspec.to_builtins(record))
