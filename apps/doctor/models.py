from django.db import models

from apps.runs.models import Run
from apps.stacks.models import Stack


class StoredReport(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="+")
    format = models.PositiveSmallIntegerField()
    # An `iacportal.tf.doctor.Report`, scrubbed.
    content = models.JSONField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"report of run {self.run_id}"


class Health(models.Model):
    """What a stack's latest report comes to, for reading across all stacks."""

    class Status(models.TextChoices):
        PASS = "pass"
        WARN = "warn"
        FAIL = "fail"

    stack = models.OneToOneField(Stack, models.CASCADE, related_name="health")
    run = models.OneToOneField(Run, models.PROTECT, related_name="+")
    checked_at = models.DateTimeField(auto_now=True)
    format = models.PositiveSmallIntegerField()
    status = models.CharField(max_length=4, choices=Status)
    # Each check's status, by its ID.
    checks = models.JSONField()
    # An `iacportal.tf.doctor.Inventory`.
    inventory = models.JSONField()

    # Each of these is empty or null if the doctor did not get far enough to know.
    engine = models.CharField(max_length=10, choices=Stack.Engine, blank=True)
    engine_version = models.CharField(max_length=40, blank=True)
    backend_in_portal = models.BooleanField(null=True)
    backend_locks = models.BooleanField(null=True)
    backend_encrypts = models.BooleanField(null=True)

    class Meta:
        verbose_name_plural = "health"

    def __str__(self) -> str:
        return f"health of {self.stack}"


class Appointment(models.Model):
    """When the portal next examines a stack unasked. A stack without one is new."""

    stack = models.OneToOneField(Stack, models.CASCADE, related_name="appointment")
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"appointment of {self.stack}"
