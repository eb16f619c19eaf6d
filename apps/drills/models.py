import msgspec
from django.db import models
from django.utils.functional import cached_property

from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.states.models import StateVersion
from iacportal.tf.states.drill import FORMAT_VERSION, DrillReport


class Drill(models.Model):
    class Result(models.TextChoices):
        MATCHES = "matches"
        INCOMPLETE = "incomplete"
        DIFFERS = "differs"

    # The statuses of a drill that was tried and came to no result.
    FAILURES = (Status.FAILED, Status.INTERRUPTED)

    run = models.OneToOneField(Run, models.CASCADE, related_name="drill")
    stack = models.ForeignKey(Stack, models.PROTECT, related_name="drills", db_index=False)
    version = models.ForeignKey(StateVersion, models.PROTECT, related_name="+")
    # These are empty until its run has finished.
    result = models.CharField(max_length=10, choices=Result, blank=True)
    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    report_json = models.TextField(blank=True)

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["stack", "-id"], name="drill_by_stack")]

    def __str__(self) -> str:
        return f"drill of run {self.run_id}"

    @property
    def outcome(self) -> str:
        """Its result, or "failed". Empty while it runs, and if it was canceled."""
        return "failed" if self.run.status in self.FAILURES else self.result

    @cached_property
    def report(self) -> DrillReport | None:
        return msgspec.json.decode(self.report_json, type=DrillReport) if self.result else None
