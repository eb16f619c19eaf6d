import msgspec
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.functional import cached_property

from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.verification.report import FORMAT_VERSION, Probing, Report


def _between(least: int, most: int) -> list[MinValueValidator | MaxValueValidator]:
    message = f"Give a number from {least} to {most}."
    return [MinValueValidator(least, message), MaxValueValidator(most, message)]


class Probe(models.Model):
    """A check from outside, made after each of the stack's applies, and on demand."""

    MAX_PER_STACK = 20

    class Kind(models.TextChoices):
        HTTP = "http", "HTTP"
        TCP = "tcp", "TCP"
        DNS = "dns", "DNS"

    stack = models.ForeignKey(Stack, models.CASCADE, related_name="probes")
    name = models.CharField(max_length=60)
    kind = models.CharField(max_length=4, choices=Kind, default=Kind.HTTP)
    # May hold `${output.NAME}`.
    target = models.CharField(max_length=1000)

    expect_status = models.IntegerField(default=200, validators=_between(200, 599))
    expect_text = models.CharField(max_length=200, blank=True)
    verify_tls = models.BooleanField(default=True)
    expect_address = models.CharField(max_length=200, blank=True)

    retries = models.IntegerField(default=3, validators=_between(0, 60))
    pause_seconds = models.IntegerField(default=5, validators=_between(1, 60))
    deadline_seconds = models.IntegerField(default=60, validators=_between(1, 600))

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["stack", "name"], name="probe_name")]

    def __str__(self) -> str:
        return self.name


class Verification(models.Model):
    """Written once, as the run ends. An applied plan that has none is unverified."""

    class Verdict(models.TextChoices):
        VERIFIED = "verified", "Verified"
        UNVERIFIED = "unverified", "Unverified"
        FAILED = "failed", "Verification failed"

    run = models.OneToOneField(Run, models.CASCADE, related_name="verification")
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="verifications")
    verdict = models.CharField(max_length=10, choices=Verdict)
    created_at = models.DateTimeField(auto_now_add=True)
    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    # A `Report`, scrubbed.
    content = models.JSONField()

    class Meta:
        ordering = ["-pk"]
        indexes = [models.Index(fields=["verdict", "created_at"], name="verdicts_by_date")]

    def __str__(self) -> str:
        return f"verification of run {self.run_id}"

    @cached_property
    def report(self) -> Report:
        return msgspec.convert(self.content, Report)


class ProbeCheck(models.Model):
    """What the probes found when someone asked for them. It changes no verdict and no receipt."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="probe_checks")
    created_at = models.DateTimeField(auto_now_add=True)
    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    # A `Probing`, scrubbed.
    content = models.JSONField()

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return f"probe check of run {self.run_id}"

    @cached_property
    def probing(self) -> Probing:
        return msgspec.convert(self.content, Probing)
