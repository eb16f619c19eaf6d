import msgspec
from django.db import models
from django.utils.functional import cached_property

from apps.promotions.record import FORMAT_VERSION, Record
from apps.runs.models import Run


class PromotionRecord(models.Model):
    """Written once, as the plan ends. Its paths are only compared, and never shown."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="promotion_record")
    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    # A `Record`.
    content = models.JSONField()

    def __str__(self) -> str:
        return f"promotion record of run {self.run_id}"

    @cached_property
    def record(self) -> Record:
        return msgspec.convert(self.content, Record)
