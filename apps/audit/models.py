import json
from typing import Any

from django.db import models

from apps.core import keys

FORMAT_VERSION = 1


class Event(models.Model):
    """One decision. It has no foreign keys, so no other row's fate can change it."""

    sequence = models.PositiveBigIntegerField(primary_key=True)
    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    time = models.DateTimeField(db_index=True)
    actor_kind = models.CharField(max_length=10)
    actor_name = models.CharField(max_length=150, db_index=True)
    actor_user_id = models.BigIntegerField(null=True)
    action = models.CharField(max_length=60, db_index=True)
    subject = models.CharField(max_length=300)
    stack = models.CharField(max_length=80, blank=True, db_index=True)
    run_id = models.BigIntegerField(null=True, db_index=True)
    # Text, because a JSON column may hand back other bytes than were hashed.
    details_json = models.TextField()
    previous_hash = models.CharField(max_length=64, blank=True)
    hash = models.CharField(max_length=64)

    class Meta:
        ordering = ["sequence"]
        # Each filter of the log's page reads its newest events straight off one of these.
        indexes = [
            models.Index(fields=[name, "sequence"], name=f"event_by_{name}")
            for name in ("stack", "action", "actor_name", "actor_user_id")
        ]

    def __str__(self) -> str:
        return f"{self.sequence} {self.action} {self.subject}"

    @property
    def details(self) -> dict[str, Any]:
        return dict(json.loads(self.details_json))

    def computed_hash(self) -> str:
        fields = [
            self.format,
            self.sequence,
            self.time.isoformat(timespec="microseconds"),
            self.actor_kind,
            self.actor_name,
            self.actor_user_id,
            self.action,
            self.subject,
            self.stack,
            self.run_id,
            self.details_json,
            self.previous_hash,
        ]
        return keys.sha256(keys.canonical_json(fields))


class SigningKey(models.Model):
    """The portal's one Ed25519 key. No public half is stored, since that could be swapped."""

    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    wrapped = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return "the portal's signing key"


class Follower(models.Model):
    """How far one reader of the log has come."""

    name = models.CharField(max_length=40, primary_key=True)
    sequence = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"{self.name} up to event {self.sequence}"
