from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from apps.accounts.models import Team
from apps.core.schedule import Schedule
from apps.stacks.models import Environment, Stack, slug_validator


class Level(models.TextChoices):
    BLOCK = "block"
    REVIEW = "review"
    NOTICE = "notice"
    OFF = "off"


class Demands(models.Model):
    """What a `review` finding asks of the quorum, beyond being acknowledged."""

    extra_approver = models.BooleanField(default=False)
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        abstract = True


class RuleSetting(Demands):
    """A built-in rule that is not at its default in one environment."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="rule_settings")
    rule = models.CharField(max_length=200)
    level = models.CharField(max_length=10, choices=Level)

    class Meta:
        ordering = ["rule"]
        constraints = [
            models.UniqueConstraint(fields=["environment", "rule"], name="one_setting_per_rule")
        ]

    def __str__(self) -> str:
        return f"{self.rule} at {self.level}"


class EnvironmentOptions(models.Model):
    environment = models.OneToOneField(Environment, models.CASCADE, related_name="+")
    # An `iacportal.tf.policy.rules.RuleOptions`.
    values = models.JSONField()

    class Meta:
        verbose_name_plural = "environment options"

    def __str__(self) -> str:
        return f"rule options of {self.environment}"


class RegoSet(Demands):
    """Kept here, so that the repository under review cannot change what judges it."""

    name = models.CharField(max_length=80, unique=True, validators=[slug_validator])
    # File name → text.
    files = models.JSONField()
    deny_level = models.CharField(
        max_length=10, choices=[(level.value, level.label) for level in (Level.BLOCK, Level.REVIEW)]
    )
    environments = models.ManyToManyField(Environment, blank=True, related_name="rego_sets")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Exemption(models.Model):
    """Turns one rule's findings on some of a stack's addresses into notices, for a while."""

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="exemptions")
    rule = models.CharField(max_length=200)
    address_pattern = models.CharField(max_length=500)
    reason = models.CharField(max_length=500)
    expires_at = models.DateTimeField()
    granted_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"{self.rule} on {self.address_pattern}"

    @property
    def is_active(self) -> bool:
        return self.expires_at > timezone.now()


class Freeze(models.Model):
    """Either one window, or a schedule on which windows of one length start."""

    environment = models.ForeignKey(
        Environment, models.CASCADE, null=True, blank=True, related_name="freezes"
    )
    stack = models.ForeignKey(Stack, models.CASCADE, null=True, blank=True, related_name="freezes")
    reason = models.CharField(max_length=500)

    starts_at = models.DateTimeField(null=True, blank=True)
    ends_at = models.DateTimeField(null=True, blank=True)

    cron = models.CharField(max_length=200, blank=True)
    time_zone = models.CharField(max_length=60, blank=True)
    length = models.DurationField(null=True, blank=True)

    declared_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)
    lifted_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.CheckConstraint(
                condition=Q(environment__isnull=True) ^ Q(stack__isnull=True),
                name="freeze_has_one_scope",
            )
        ]

    def __str__(self) -> str:
        return f"freeze {self.pk} of {self.scope}"

    @property
    def scope(self) -> Environment | Stack:
        scope = self.stack or self.environment
        assert scope is not None
        return scope

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.cron, self.time_zone)

    @property
    def hours(self) -> float | None:
        return self.length / timedelta(hours=1) if self.length else None

    def window_at(self, moment: datetime) -> "FreezeWindow":
        """The window that holds `moment`, or else the next."""
        if self.length is None:
            assert self.starts_at is not None
            assert self.ends_at is not None
            return FreezeWindow(self, self.starts_at, self.ends_at)
        start = self.schedule.latest_by(moment)
        if start + self.length <= moment:
            start = self.schedule.next_after(moment)
        return FreezeWindow(self, start, start + self.length)


@dataclass(frozen=True)
class FreezeWindow:
    freeze: Freeze
    starts_at: datetime
    ends_at: datetime

    @property
    def has_begun(self) -> bool:
        return self.starts_at <= timezone.now()
