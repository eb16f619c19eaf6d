from django.db import models

from apps.core import keys
from apps.runs.models import Job, Run

FORMAT_VERSION = 1


class Repair(models.Model):
    """What a repair run will do. The run's digest covers every field."""

    class Operation(models.TextChoices):
        RELEASE_LOCK = "release_lock", "Release the lock"
        RESTORE_RESCUED = "restore_rescued", "Restore the rescued state"
        SET_ASIDE_RESCUED = "set_aside_rescued", "Set the rescued state aside"
        CONFIRM_STATE = "confirm_state", "Confirm the state"

    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    run = models.OneToOneField(Run, models.CASCADE, related_name="repair")
    operation = models.CharField(max_length=30, choices=Operation)
    # The apply that left the damage.
    job = models.ForeignKey(Job, models.PROTECT, related_name="repairs")
    lock_id = models.CharField(max_length=100, blank=True)
    has_rescued_state = models.BooleanField()
    # Where portal-held state stood when the repair was asked for.
    lineage = models.CharField(max_length=200, blank=True)
    serial = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"{self.get_operation_display()} after run {self.job.run_id}"

    @property
    def subject(self) -> tuple[object, ...]:
        """Two repairs with the same subject would do the same thing."""
        return (
            self.operation,
            self.job_id,
            self.lock_id,
            self.has_rescued_state,
            self.lineage,
            self.serial,
        )

    @property
    def digest(self) -> str:
        return keys.sha256(keys.canonical_json([self.format, self.run_id, *self.subject]))

    @property
    def explanation(self) -> str:
        """What approvers are asked to agree to."""
        run = f"run {self.job.run_id}"
        release = " Its state lock is released." if self.lock_id else ""
        if self.operation == self.Operation.RESTORE_RESCUED:
            return (
                f"The backend refused the last state of {run}, and the portal rescued it. It "
                f"becomes the stack's state, as a new version after serial {self.serial}.{release}"
            )
        if self.operation == self.Operation.SET_ASIDE_RESCUED:
            return (
                f"The state rescued from {run} cannot be restored: it is damaged, or would undo "
                f"what a later run saved. The stack keeps serial {self.serial}. Approve only after "
                f"someone has exported it on the server, with `iacportal state rescued "
                f"{self.job.run_id}`, and noted the resources that must be imported.{release}"
            )
        if self.has_rescued_state:
            return (
                f"The stack's own backend refused the last state of {run}, and the portal rescued "
                f"it. Approve only after someone has exported it on the server, with `iacportal "
                f"state rescued {self.job.run_id}`, and pushed it to that backend."
            )
        if self.operation == self.Operation.RELEASE_LOCK:
            return (
                f"The worker of {run} is gone and still holds the state lock. Approve only if its "
                "engine is no longer running, and you have checked at your provider for "
                "resources that it made but did not save. Once released, it cannot write state."
            )
        return (
            f"The engine of {run} did not end in an orderly way, so the state may lack resources "
            "that it made. Approve only after you have checked at your provider."
        )
