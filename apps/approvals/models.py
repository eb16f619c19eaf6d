from django.db import models

from apps.accounts.models import User
from apps.runs.models import Run


class Decision(models.Model):
    """An approval or a rejection of one digest. The name is copied, to outlive a rename."""

    run = models.ForeignKey(Run, models.PROTECT, related_name="decisions")
    user = models.ForeignKey(User, models.PROTECT, related_name="decisions")
    user_name = models.CharField(max_length=150)
    approves = models.BooleanField()
    digest = models.CharField(max_length=64)
    acknowledged = models.JSONField(default=list, blank=True)
    reason = models.CharField(max_length=2000, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    withdrawn_at = models.DateTimeField(null=True, blank=True)

    # Annotated on those that are read for a quorum.
    has_role: bool
    is_by_co_requester: bool
    commits: list[dict[str, str]] | None

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["run", "user"],
                condition=models.Q(withdrawn_at=None),
                name="one_decision_per_person",
            )
        ]

    def __str__(self) -> str:
        return f"{'approval' if self.approves else 'rejection'} by {self.user_name}"

    @property
    def is_active_approval(self) -> bool:
        return self.approves and not self.withdrawn_at


class EmergencyReview(models.Model):
    """The second pair of eyes on an emergency, after the fact."""

    run = models.OneToOneField(Run, models.PROTECT, related_name="emergency_review")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    user_name = models.CharField(max_length=150)
    note = models.CharField(max_length=2000)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"review of run {self.run_id} by {self.user_name}"


class WorkerCheck(models.Model):
    """The last result of a gate check that only a worker can make."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="worker_checks")
    key = models.CharField(max_length=20)
    problem = models.TextField(blank=True)
    checked_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "key"], name="one_result_per_check")]

    def __str__(self) -> str:
        return f"{self.key} check of run {self.run_id}"


class ApplyOrder(models.Model):
    """A run's latest order to apply it later: once it is approved, at a time, or both."""

    class State(models.TextChoices):
        PENDING = "pending"
        # The apply was queued, by this order or ahead of it.
        STARTED = "started"
        # By an operator. The environment's setting then leaves the run alone too.
        CANCELED = "canceled"
        # The gate refused, or the run ended first. It is not tried again.
        DROPPED = "dropped"

    run = models.OneToOneField(Run, models.CASCADE, related_name="apply_order")
    state = models.CharField(max_length=10, choices=State, default=State.PENDING)
    when_approved = models.BooleanField()
    not_before = models.DateTimeField(null=True)
    # Empty if it came with the request for the plan, since a run only ever has one digest.
    digest = models.CharField(max_length=64, blank=True)
    # Who gave or canceled it. Null for the environment's setting.
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    user_name = models.CharField(max_length=150)
    # No relation: an order whose token is gone must not pass for one given without a token.
    token_id = models.BigIntegerField(null=True)
    # Why it was dropped, in the portal's own words.
    problem = models.TextField(blank=True)
    # When people were told that it is held up, which they are once.
    hold_told_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["run_id"]
        indexes = [
            models.Index(fields=["run"], condition=models.Q(state="pending"), name="pending_orders")
        ]

    def __str__(self) -> str:
        return f"order to apply run {self.run_id}"

    @property
    def is_pending(self) -> bool:
        return self.state == self.State.PENDING

    @property
    def is_environments(self) -> bool:
        return self.user_id is None
