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

    def __str__(self) -> str:
        return f"{self.sequence} {self.action} {self.subject}"

    @property
    def details(self) -> dict[str, Any]:
        return dict(json.loads(self.details_json))

    def computed_hash(self) -> str:
        return keys.sha256(
            keys.canonical_json(
                [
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
            )
        )
