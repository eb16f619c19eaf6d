from django.db import models
from django.db.models.functions import Concat, Lower

from apps.stacks.models import Stack

_BREAK = models.Value("\n")


class Inventory(models.Model):
    """Which state the stack's resources and outputs were read from."""

    stack = models.OneToOneField(Stack, models.CASCADE, related_name="inventory")
    lineage = models.CharField(max_length=200)
    serial = models.PositiveBigIntegerField()
    # Managed resources only: data sources are not the stack's.
    resource_count = models.PositiveIntegerField()
    # A variable was marked or unmarked since, so the next plan reads the same state again.
    is_outdated = models.BooleanField(default=False, db_default=False)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        verbose_name_plural = "inventories"

    def __str__(self) -> str:
        return f"inventory of {self.stack}"


class Resource(models.Model):
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="resources")
    address = models.TextField()
    mode = models.CharField(max_length=20)
    type = models.TextField()
    provider = models.TextField()
    provider_id = models.TextField(blank=True)
    # "", "tainted" or "deposed"
    status = models.CharField(max_length=10, blank=True)
    arn = models.TextField(blank=True, db_default="")
    # One column to scan in place of three, with each part between two line breaks.
    search_text = models.GeneratedField(
        expression=Lower(
            Concat(
                _BREAK,
                "address",
                _BREAK,
                "provider_id",
                _BREAK,
                "arn",
                _BREAK,
                output_field=models.TextField(),
            )
        ),
        output_field=models.TextField(),
        db_persist=True,
    )

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.address


class Output(models.Model):
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="outputs")
    name = models.TextField()
    sensitive = models.BooleanField()
    # Scrubbed, and empty for a sensitive output.
    value_json = models.TextField(blank=True)
    # As the state has it, which tells a set from a list. Also empty if it is not known yet.
    type_json = models.TextField(blank=True, default="", db_default="")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
