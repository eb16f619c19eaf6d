from django.db import models

from apps.accounts.models import User
from apps.runs.models import Job, Run
from apps.stacks.models import Stack

USUALLY_AT_ONCE = 4
MOST_AT_ONCE = 20


class Batch(models.Model):
    """Plans that belong together. A commit's plans get a row once someone applies them all."""

    class State(models.TextChoices):
        OPEN = "open", "Open"
        APPLYING = "applying", "Applying"
        STOPPED = "stopped", "Stopped"
        FINISHED = "finished", "Finished"

    reason = models.CharField(max_length=2000, blank=True)
    # Empty if someone chose its stacks.
    commit = models.CharField(max_length=64, blank=True)
    creator_name = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)

    state = models.CharField(max_length=10, choices=State, default=State.OPEN, db_index=True)
    # Why it stopped. It names no stack, since a viewer may see only some of them.
    note = models.TextField(blank=True)

    # The rest is of the latest start.
    started_at = models.DateTimeField(null=True, blank=True)
    starter = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="+")
    # An ID and not a relation: deleting the token must not free the batch of its scope.
    starter_token_id = models.BigIntegerField(null=True, blank=True)
    # The IDs of the stacks that the starter could operate. The others are left to other people.
    covered = models.JSONField(default=list, blank=True)
    at_once = models.PositiveSmallIntegerField(default=USUALLY_AT_ONCE)
    keep_going = models.BooleanField(default=False)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"batch {self.pk}"

    @property
    def is_applying(self) -> bool:
        return self.state == self.State.APPLYING

    def leaves_out(self, stack_id: int) -> bool:
        return self.is_applying and stack_id not in self.covered


class Member(models.Model):
    """A stack in a batch, and its present plan there. Write one only under its stack's lock."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="members")
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="+")
    run = models.OneToOneField(Run, models.CASCADE, related_name="batch_member")
    # The last apply that the batch asked for, or why it was refused.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    refusal = models.TextField(blank=True)
    refused_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["batch", "stack"], name="one_plan_per_stack_in_batch")
        ]

    def __str__(self) -> str:
        return f"run {self.run_id} in batch {self.batch_id}"
