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
