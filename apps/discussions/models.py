from django.db import models

from apps.accounts.models import User
from apps.core import keys
from apps.runs.models import Run


class Comment(models.Model):
    """Plain text, scrubbed before it is stored."""

    MAX_CHARACTERS = 4000

    run = models.ForeignKey(Run, models.CASCADE, related_name="comments")
    author = models.ForeignKey(User, models.PROTECT, related_name="+")
    author_name = models.CharField(max_length=150)
    # Empty for a comment on the run as a whole.
    address = models.TextField(blank=True)
    text = models.TextField(blank=True)
    # Without it, the hash in the audit log would let its readers guess a removed secret.
    salt = models.CharField(max_length=32, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    removed_by = models.CharField(max_length=150, blank=True)
    # What it takes of its author's allowance: nothing if they may plan. See `guessing.py`.
    charge = models.PositiveIntegerField(default=0)
    is_withheld = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"comment {self.pk} on run {self.run_id}"

    @property
    def text_hash(self) -> str:
        return keys.sha256(self.salt + self.text)


class ReviewRequest(models.Model):
    """It draws an approver's attention. The gate never reads it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="review_requests", db_index=False)
    approver = models.ForeignKey(User, models.CASCADE, related_name="+")
    asked_by = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["run", "approver"], name="review_request_unique")
        ]

    def __str__(self) -> str:
        return f"request for a review of run {self.run_id}"
