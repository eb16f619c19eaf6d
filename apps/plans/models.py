from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.db import models
from django.db.models import Q

from apps.accounts.models import User
from apps.plans.manifest import Manifest
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from iacportal.tf import review

_HAS_ONE_OWNER = Q(run__isnull=False, upload=None) | Q(run=None, upload__isnull=False)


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


class Upload(models.Model):
    """The review of a plan made elsewhere. It has no bundle and no digest, so nothing to apply."""

    MAX_MEGABYTES = 50
    KEPT_FOR = timedelta(days=7)
    KEPT_PER_PERSON = 20

    owner = models.ForeignKey(User, models.CASCADE, related_name="uploads")
    name = models.CharField(max_length=255)
    # The engine failed or stopped short, so the plan may not list everything.
    is_partial = models.BooleanField()
    summary = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def expires_at(self) -> datetime:
        return self.created_at + self.KEPT_FOR


# What has `changes`, `findings` and a `summary`.
Reviewed = Run | Upload


class Change(models.Model):
    """One entry of a diff, masked before it was stored. Rows are in reading order."""

    class Section(models.TextChoices):
        RESOURCE = "resource"
        DRIFT = "drift"
        OUTPUT = "output"

    class Since(models.TextChoices):
        """How an entry differs from the stack's previous plan."""

        NEW = "new"
        DIFFERENT = "different"
        HIDDEN = "hidden"  # It reads the same, but a value that is not shown differs.

    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="changes", db_index=False)
    upload = models.ForeignKey(
        Upload, models.CASCADE, null=True, related_name="changes", db_index=False
    )
    section = models.CharField(max_length=10, choices=Section)
    position = models.PositiveIntegerField()
    # The position of the first of the identical changes that share a card with this one.
    card = models.PositiveIntegerField()
    address = models.TextField()
    deposed = models.TextField(blank=True)
    action = models.CharField(max_length=10)
    imports = models.BooleanField()
    moves = models.BooleanField()
    type = models.TextField(blank=True)
    module = models.TextField(blank=True)
    # The rules found on it, each between two line breaks.
    rules = models.TextField(blank=True)

    since_previous = models.CharField(max_length=10, choices=Since, blank=True)
    shown_hash = models.CharField(max_length=64)
    # A keyed hash of the real values. It is only ever compared, never sent out.
    fingerprint = models.TextField(blank=True)

    format = models.PositiveSmallIntegerField(default=review.FORMAT_VERSION)
    search_text = models.TextField()
    diff_json = models.TextField()

    class Meta:
        ordering = ["position"]
        constraints = [
            models.UniqueConstraint(fields=["run", "section", "position"], name="change_position"),
            models.UniqueConstraint(
                fields=["upload", "section", "position"], name="uploaded_change_position"
            ),
            models.CheckConstraint(condition=_HAS_ONE_OWNER, name="change_has_one_owner"),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.address}"

    @cached_property
    def diff(self) -> review.Change:
        return msgspec.json.decode(self.diff_json, type=review.Change)


class Finding(models.Model):
    """Rows are gravest first."""

    class Level(models.TextChoices):
        BLOCK = "block"
        REVIEW = "review"
        NOTICE = "notice"

    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="findings")
    upload = models.ForeignKey(Upload, models.CASCADE, null=True, related_name="findings")
    rule = models.CharField(max_length=200)
    level = models.CharField(max_length=10, choices=Level)
    address = models.TextField(blank=True)
    # Its address is that of an entry in the diff, not of a module, a file or the whole plan.
    is_on_change = models.BooleanField(default=False)
    message = models.TextField()
    snippet = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.CheckConstraint(condition=_HAS_ONE_OWNER, name="finding_has_one_owner")
        ]

    def __str__(self) -> str:
        return f"{self.rule} on {self.address}"


class Comparison(models.Model):
    """How many entries of a run's diff differ from those of the stack's previous plan."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="comparison")
    previous = models.ForeignKey(Run, models.CASCADE, related_name="+")
    same = models.PositiveIntegerField()
    new = models.PositiveIntegerField()
    different = models.PositiveIntegerField()
    hidden = models.PositiveIntegerField()
    gone = models.PositiveIntegerField()
    # The first of those that only the previous plan has: [{"section", "address", "action"}]
    first_gone = models.JSONField()

    def __str__(self) -> str:
        return f"run {self.run_id} against run {self.previous_id}"

    @property
    def is_identical(self) -> bool:
        return not (self.new or self.different or self.hidden or self.gone)

    @property
    def is_worth_marking(self) -> bool:
        """After an apply everything is expected to differ, and a mark on each card says nothing."""
        was_applied = self.previous.status == Status.APPLIED
        return bool(self.same or self.hidden or (self.different and not was_applied))
