from functools import cached_property

import msgspec
from django.db import models

from apps.plans.manifest import Manifest
from apps.runs.models import Run
from iacportal.tf import review


class SealedPlan(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, related_name="sealed_plan")
    # Exactly the text whose SHA-256 is the run's digest.
    manifest_json = models.TextField()
    bundle_name = models.CharField(max_length=200)
    wrapped_key = models.TextField()
    # The stack's commits since its last apply, newest first:
    # [{"id", "author_name", "author_email", "time", "subject"}]
    commits = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"plan of run {self.run_id}"

    @cached_property
    def manifest(self) -> Manifest:
        return msgspec.json.decode(self.manifest_json, type=Manifest)


class Change(models.Model):
    """One entry of a run's diff, masked before it was stored. Rows are in reading order."""

    class Section(models.TextChoices):
        RESOURCE = "resource"
        DRIFT = "drift"
        OUTPUT = "output"

    run = models.ForeignKey(Run, models.CASCADE, related_name="changes", db_index=False)
    section = models.CharField(max_length=10, choices=Section)
    position = models.PositiveIntegerField()
    address = models.TextField()
    action = models.CharField(max_length=10)
    format = models.PositiveSmallIntegerField(default=review.FORMAT_VERSION)
    diff_json = models.TextField()

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["run", "section", "position"], name="change_position")
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.address}"

    @cached_property
    def diff(self) -> review.Change:
        return msgspec.json.decode(self.diff_json, type=review.Change)


class Finding(models.Model):
    class Level(models.TextChoices):
        BLOCK = "block"
        REVIEW = "review"
        NOTICE = "notice"

    run = models.ForeignKey(Run, models.CASCADE, related_name="findings")
    rule = models.CharField(max_length=200)
    level = models.CharField(max_length=10, choices=Level)
    address = models.TextField(blank=True)
    message = models.TextField()

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.rule} on {self.address}"
