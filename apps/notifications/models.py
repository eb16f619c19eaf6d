import uuid
from datetime import datetime
from urllib.parse import urlsplit

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.functional import cached_property

from apps.accounts.models import Team, User
from apps.core.fields import EncryptedTextField
from apps.notifications.message import FORMAT_VERSION, Message
from apps.stacks.models import Environment, Stack


class Topic(models.TextChoices):
    APPROVAL_NEEDED = "approval_needed", "Approval needed"
    DECIDED = "decided", "Approved or rejected"
    APPLY_RESULT = "apply_result", "Apply result"
    VERIFICATION_FAILED = "verification_failed", "Failed verification"
    NEW_DRIFT = "new_drift", "New drift"
    LOCK_HELD = "lock_held", "Long-held lock"
    EMERGENCY = "emergency", "Emergency"
    COMMENT = "comment", "Comment"
    REVIEW_REQUESTED = "review_requested", "Review requested"


# The topic of a test message, which nobody can route or switch off.
TEST = "test"
ALL_TOPICS = [*Topic.choices, (TEST, "Test")]


class Channel(models.Model):
    class Kind(models.TextChoices):
        SLACK = "slack", "Slack"
        TEAMS = "teams", "Microsoft Teams"
        WEBHOOK = "webhook", "Signed webhook"
        EMAIL = "email", "Shared mailbox"

    name = models.CharField(max_length=80, unique=True)
    kind = models.CharField(max_length=10, choices=Kind)
    url = EncryptedTextField("URL", blank=True)
    address = models.EmailField(blank=True)
    signing_secret = EncryptedTextField(blank=True)
    # It signs beside the new one for a while, so that a receiver can change over.
    former_secret = EncryptedTextField(blank=True)
    former_secret_ends_at = models.DateTimeField(null=True, blank=True)
    enabled = models.BooleanField(default=True)
    # What the service's last `Retry-After` asked for.
    rests_until = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def destination(self) -> str:
        """All that may be shown. The rest of a URL is the credential."""
        return self.address or urlsplit(self.url).hostname or ""

    @property
    def is_resting(self) -> bool:
        return self.rests_until is not None and self.rests_until > timezone.now()

    @property
    def secrets_in_force(self) -> list[str]:
        overlaps = self.former_secret_ends_at and self.former_secret_ends_at > timezone.now()
        return [self.signing_secret, self.former_secret] if overlaps else [self.signing_secret]


class Route(models.Model):
    """Sends a channel some topics, for the stacks that match every scope that is set."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="routes")
    topics = models.JSONField()
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    environment = models.ForeignKey(Environment, models.CASCADE, null=True, related_name="+")
    stack = models.ForeignKey(Stack, models.CASCADE, null=True, related_name="+")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        parts = [f"the stack {self.stack}" if self.stack else "all stacks"]
        if self.team:
            parts.append(f"of the team {self.team}")
        if self.environment:
            parts.append(f"in {self.environment}")
        return " ".join(parts)

    @property
    def topic_labels(self) -> list[str]:
        return [Topic(topic).label for topic in self.topics]


class OptOut(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="opt_outs", db_index=False)
    topic = models.CharField(max_length=20, choices=Topic)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "topic"], name="opt_out_unique")]

    def __str__(self) -> str:
        return f"no {self.topic} for {self.user}"


class Notice(models.Model):
    """One thing to tell, worded once for all who get it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    # Names what happened, so that it is told once.
    key = models.CharField(max_length=80, unique=True, default=uuid.uuid4)
    topic = models.CharField(max_length=20, choices=ALL_TOPICS)
    stack = models.ForeignKey(Stack, models.CASCADE, null=True, related_name="+")
    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    content = models.JSONField()
    happened_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.message.title

    @cached_property
    def message(self) -> Message:
        return msgspec.convert(self.content, Message)


class Delivery(models.Model):
    """A notice on its way to one channel or one person: the outbox, and then the log."""

    class Status(models.TextChoices):
        PENDING = "pending", "Pending"
        SENT = "sent", "Sent"
        FAILED = "failed", "Failed"
        SKIPPED = "skipped", "Skipped"

    notice = models.ForeignKey(Notice, models.CASCADE, related_name="deliveries")
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="deliveries")
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    attempts = models.PositiveSmallIntegerField(default=0)
    # Why the last attempt failed, in the portal's own words. A reply could echo a secret.
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    attempted_at = models.DateTimeField(null=True)
    # Null unless it is pending.
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    claimed_until = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name_plural = "deliveries"
        constraints = [
            models.CheckConstraint(
                condition=Q(channel__isnull=True) ^ Q(user__isnull=True),
                name="delivery_has_one_recipient",
            )
        ]

    def __str__(self) -> str:
        return f"delivery {self.pk}"

    @property
    def is_pending(self) -> bool:
        return self.status == self.Status.PENDING

    @property
    def next_attempt_at(self) -> datetime | None:
        rests_until = self.channel.rests_until if self.channel else None
        return max(self.due_at, rests_until) if self.due_at and rests_until else self.due_at
