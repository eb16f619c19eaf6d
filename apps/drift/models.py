from datetime import timedelta

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.functional import cached_property

from apps.accounts.models import User
from apps.core.fields import EncryptedTextField
from apps.core.schedule import Schedule
from apps.runs.models import Run
from apps.stacks.models import Environment, Stack
from iacportal.tf.review.drift_check import EVIDENCE_FORMAT, Evidence
from iacportal.tf.review.hand_edits import HAND_EDITS_FORMAT


class DriftStatus(models.TextChoices):
    UNKNOWN = "unknown", "Not checked"
    IN_SYNC = "in_sync", "In sync"
    DRIFTED = "drifted", "Drifted"
    UNAPPLIED = "unapplied", "Merged, not applied"
    ASSERTION_FAILED = "assertion_failed", "Assertion failed"
    CHECK_FAILED = "check_failed", "Check failed"


class Outcome(models.TextChoices):
    """Of a check that ran to its end."""

    IN_SYNC = "in_sync", "In sync"
    INFORMATIONAL = "informational", "Informational"
    DRIFTED = "drifted", "Drifted"
    UNAPPLIED = "unapplied", "Merged, not applied"
    ASSERTION_FAILED = "assertion_failed", "Assertion failed"


class Triage(models.TextChoices):
    KEEP = "keep", "Keep it"
    REVERT = "revert", "Revert it"
    MANAGED_ELSEWHERE = "managed_elsewhere", "Managed elsewhere"
    OWNERSHIP_CONFLICT = "ownership_conflict", "Ownership conflict"


class CheckSchedule(models.Model):
    """An environment's default, or a stack's own. A stack's with no cron switches checks off."""

    environment = models.OneToOneField(Environment, models.CASCADE, null=True, related_name="+")
    stack = models.OneToOneField(Stack, models.CASCADE, null=True, related_name="+")
    cron = models.CharField(max_length=200, blank=True)
    time_zone = models.CharField(max_length=80, blank=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(environment__isnull=False, stack=None)
                | Q(environment=None, stack__isnull=False),
                name="drift_schedule_has_one_scope",
            )
        ]

    def __str__(self) -> str:
        return f"drift schedule of {self.stack or self.environment}"

    @property
    def is_off(self) -> bool:
        return not self.cron

    @property
    def schedule(self) -> Schedule | None:
        return None if self.is_off else Schedule(self.cron, self.time_zone)


class Watch(models.Model):
    """A stack's last good check and its next one, for reading across all stacks."""

    stack = models.OneToOneField(Stack, models.CASCADE, related_name="drift_watch")
    outcome = models.CharField(max_length=20, choices=Outcome, blank=True)
    checked_at = models.DateTimeField(null=True)
    # Both are null without a schedule. Only a good check puts off the second.
    due_at = models.DateTimeField(null=True, db_index=True)
    overdue_at = models.DateTimeField(null=True)
    # An apply after this calls for a fresh check. Null while the stack is in sync.
    unsettled_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        verbose_name_plural = "watches"

    def __str__(self) -> str:
        return f"drift watch on {self.stack}"

    @property
    def is_overdue(self) -> bool:
        return self.overdue_at is not None and self.overdue_at <= timezone.now()


class CheckResult(models.Model):
    run = models.OneToOneField(Run, models.CASCADE, related_name="drift_result")
    outcome = models.CharField(max_length=20, choices=Outcome)
    # Counts of resources. Those that ignore rules quiet are among the drifted.
    drifted = models.PositiveIntegerField()
    quieted = models.PositiveIntegerField()
    informational = models.PositiveIntegerField()
    unapplied = models.PositiveIntegerField()
    # Of `check` blocks and conditions.
    failed_assertions = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"result of run {self.run_id}"


class HandEditRecord(models.Model):
    """What was changed by hand and is still there. An apply can hide that from the engine."""

    stack = models.OneToOneField(Stack, models.CASCADE, related_name="+")
    # The plan or check that last saw the edits.
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    format = models.PositiveSmallIntegerField(default=HAND_EDITS_FORMAT)
    edits_json = EncryptedTextField()

    def __str__(self) -> str:
        return f"hand edits of {self.stack}"


class Incident(models.Model):
    class Resolution(models.TextChoices):
        CLEAN = "clean", "A check no longer found it"
        IGNORED = "ignored", "Ignore rules cover all of it"
        NOT_KEPT = "not_kept", "It was no drift: no job keeps this file"
        OWN_RESOURCE = "own_resource", "It was no drift: the stack's own attachment or rule did it"

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="incidents")
    address = models.TextField()
    format = models.PositiveSmallIntegerField(default=EVIDENCE_FORMAT)
    evidence_json = models.TextField()

    first_seen_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    times_seen = models.PositiveIntegerField(default=1)
    # The check that last saw it.
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    closed_at = models.DateTimeField(null=True, db_index=True)
    resolution = models.CharField(max_length=20, choices=Resolution, blank=True)

    # Without one, the stack's team owns it.
    assignee = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # The latest; `notes` has them all.
    triage = models.CharField(max_length=20, choices=Triage, blank=True)
    # The latest plan made in answer to it.
    plan = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="answered_incidents")

    class Meta:
        ordering = ["first_seen_at", "pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["stack", "address"],
                condition=Q(closed_at=None),
                name="one_open_incident_per_resource",
            )
        ]

    def __str__(self) -> str:
        return f"incident {self.pk}"

    @cached_property
    def evidence(self) -> Evidence:
        return msgspec.json.decode(self.evidence_json, type=Evidence)

    @property
    def is_open(self) -> bool:
        return self.closed_at is None

    @property
    def is_deleted(self) -> bool:
        return self.evidence.change.action == "delete"

    @property
    def age(self) -> timedelta:
        """Once it is closed, the time that it took to resolve."""
        return (self.closed_at or timezone.now()) - self.first_seen_at

    @property
    def owner_name(self) -> str:
        """Empty if it is not assigned and its stack has no team."""
        return str(self.assignee or self.stack.owner_team or "")


class Note(models.Model):
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="notes")
    author_name = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)
    triage = models.CharField(max_length=20, choices=Triage)
    text = models.CharField(max_length=1000)
    plan = models.ForeignKey(Run, models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"note on incident {self.incident_id}"


class IgnoreRule(models.Model):
    """Keeps one attribute of one resource from opening incidents. No plan ever reads it."""

    MAX_DAYS = 365

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="ignore_rules")
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="ignore_rules")
    address = models.TextField()
    path = models.TextField()
    # The `ignore_changes` line that makes the rule needless.
    hcl = models.TextField()
    note = models.CharField(max_length=1000)
    author_name = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["expires_at", "pk"]

    def __str__(self) -> str:
        return f"ignore rule {self.pk}"

    @property
    def is_in_force(self) -> bool:
        return self.ended_at is None and self.expires_at > timezone.now()
