from django.db import models

from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack


class Receipt(models.Model):
    """Never changed once written. The columns repeat, for lists, what `document` says."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="receipts", db_index=False)
    stack = models.ForeignKey(Stack, models.PROTECT, related_name="receipts")
    supersedes = models.OneToOneField(
        "self", models.PROTECT, null=True, related_name="superseded_by"
    )
    # From 1, within its run.
    number = models.PositiveSmallIntegerField()
    environment = models.CharField(max_length=80)
    result = models.CharField(max_length=20, choices=Status)
    verification = models.CharField(max_length=10, blank=True)
    approvers = models.JSONField()
    serial_before = models.PositiveBigIntegerField(null=True)
    serial_after = models.PositiveBigIntegerField(null=True)
    ended_at = models.DateTimeField()
    issued_at = models.DateTimeField()
    # The signed file, exactly as it is handed out.
    document = models.TextField()

    class Meta:
        ordering = ["-ended_at", "-pk"]
        indexes = [models.Index(fields=["-ended_at", "-id"], name="receipts_by_date")]
        constraints = [
            models.UniqueConstraint(fields=["run", "result"], name="one_receipt_per_result")
        ]

    def __str__(self) -> str:
        return f"receipt {self.number} of run {self.run_id}"

    @property
    def file_name(self) -> str:
        suffix = f"-{self.number}" if self.number > 1 else ""
        return f"receipt-{self.run_id}{suffix}.json"

    @property
    def is_superseded(self) -> bool:
        return hasattr(self, "superseded_by")


class Bookmark(models.Model):
    """One row: every run that had ended by this audit event has its receipt."""

    sequence = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"receipts up to event {self.sequence}"
