from django.db import models

from apps.stacks.models import Stack


class Inventory(models.Model):
    """Which state the stack's resources and outputs were read from."""

    stack = models.OneToOneField(Stack, models.CASCADE, related_name="inventory")
    lineage = models.CharField(max_length=200)
    serial = models.PositiveBigIntegerField()
    # Managed resources only: data sources are not the stack's.
    resource_count = models.PositiveIntegerField()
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

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name
