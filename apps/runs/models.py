from datetime import datetime, timedelta
from typing import TypeAlias

from django.db import models
from django.db.models import Q

from apps.accounts.models import Team, User
from apps.runs import kinds, lifecycle
from apps.runs.lifecycle import Status
from apps.stacks.models import Stack
from iacportal.tf.formats.events import ORDERLY_EXIT_CODES

WITHOUT_ORDERLY_EXIT = Q(apply_started_at__isnull=False) & ~Q(exit_code__in=ORDERLY_EXIT_CODES)


class Run(models.Model):
    Kind: TypeAlias = kinds.Kind
    CHECK_KINDS = tuple(kind for kind, traits in kinds.TRAITS.items() if traits.is_check)

    class Mode(models.TextChoices):
        NORMAL = "normal", "Normal"
        DESTROY = "destroy", "Destroy"
        REFRESH_ONLY = "refresh_only", "Refresh only"

    stack = models.ForeignKey(Stack, models.PROTECT, related_name="runs", db_index=False)
    kind = models.CharField(max_length=10, choices=kinds.kind_choices, default=Kind.PLAN)
    status = models.CharField(max_length=20, choices=Status, default=Status.QUEUED, db_index=True)
    mode = models.CharField(max_length=20, choices=Mode, default=Mode.NORMAL)
    replace = models.JSONField(default=list, blank=True)
    # Only an emergency has any.
    targets = models.JSONField(default=list, blank=True)
    is_emergency = models.BooleanField(default=False)
    # A preview that also writes configuration for `import` blocks that have none.
    generates_config = models.BooleanField(default=False)
    # A preview of a working tree that its requester sent. It has no ref and no commit.
    is_uploaded = models.BooleanField(default=False, db_default=False)
    ref = models.CharField(max_length=200, blank=True)
    reason = models.CharField(max_length=2000, blank=True)

    requester = models.ForeignKey(User, models.PROTECT, null=True, blank=True, related_name="runs")
    requester_name = models.CharField(max_length=150)
    requester_is_person = models.BooleanField()
    # Who else could act as the requester at that moment. They cannot approve either.
    co_requesters = models.ManyToManyField(User, blank=True, related_name="+")
    # For a push, the IDs of those on whose word the pusher's account is the requester's.
    requester_named_by = models.JSONField(default=list, blank=True)

    commit = models.CharField(max_length=64, blank=True)
    commit_subject = models.CharField(max_length=300, blank=True)
    commit_author = models.CharField(max_length=300, blank=True)
    engine = models.CharField(max_length=10, choices=Stack.Engine, blank=True)
    engine_version = models.CharField(max_length=40, blank=True)
    engine_reason = models.TextField(blank=True, db_default="", default="")
    state_address = models.CharField(max_length=500, blank=True)

    digest = models.CharField(max_length=64, blank=True)
    summary = models.JSONField(null=True, blank=True)
    required_approvals = models.PositiveSmallIntegerField()
    # What the policy demands because of the plan's findings.
    needs_extra_approver = models.BooleanField(default=False)
    required_teams = models.ManyToManyField(Team, blank=True, related_name="+")
    error = models.TextField(blank=True)
    # The engine's own, scrubbed: each is an `iacportal.tf.formats.events.Diagnostic`.
    diagnostics = models.JSONField(default=list, blank=True)

    created_at = models.DateTimeField(auto_now_add=True)
    # When the run reached `needs_approval` or `no_changes`.
    ready_at = models.DateTimeField(null=True, blank=True)
    ended_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]
        indexes = [
            models.Index(fields=["stack", "-id"], name="run_by_stack"),
            models.Index(fields=["id"], condition=Q(is_emergency=True), name="emergency_runs"),
            models.Index(fields=["ended_at"], name="run_by_end"),
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    def can_become(self, status: Status) -> bool:
        return status in lifecycle.TRANSITIONS.get(self.status, ())

    @property
    def traits(self) -> kinds.Traits:
        return kinds.TRAITS[self.kind]

    @property
    def noun(self) -> str:
        return self.traits.noun

    @property
    def is_check(self) -> bool:
        return self.traits.is_check

    @property
    def is_working(self) -> bool:
        return self.status in lifecycle.WORKING

    @property
    def is_waiting(self) -> bool:
        return self.status in lifecycle.WAITING

    @property
    def is_undecided(self) -> bool:
        return self.status in lifecycle.UNDECIDED

    @property
    def expires_at(self) -> datetime:
        """When it gets too old for the gate. Only for a run that has been ready."""
        assert self.ready_at is not None
        return self.ready_at + timedelta(hours=self.stack.environment.plan_lifetime_hours)


class UploadedCode(models.Model):
    """The archive that a preview is to plan, as it came but encrypted. It goes as the run ends."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    format = models.PositiveSmallIntegerField(default=1)
    wrapped_key = models.TextField()
    sealed = models.BinaryField()

    def __str__(self) -> str:
        return f"uploaded code of run {self.run_id}"


class Transition(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="transitions")
    status = models.CharField(max_length=20, choices=Status)
    time = models.DateTimeField(auto_now_add=True)
    actor_name = models.CharField(max_length=150)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(fields=["time"], condition=Q(status="approved"), name="quorum_by_time")
        ]

    def __str__(self) -> str:
        return f"{self.run} became {self.status}"


class Job(models.Model):
    """One leased execution for a run.

    The worker, its heartbeat and the state backend write different columns at the same time,
    so always save with `update_fields`.
    """

    class Phase(models.TextChoices):
        PLAN = "plan"
        APPLY = "apply"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        REFUSED = "refused"
        CANCELED = "canceled"
        INTERRUPTED = "interrupted"

    ACTIVE_STATES = (State.QUEUED, State.RUNNING)

    run = models.ForeignKey(Run, models.CASCADE, related_name="jobs")
    stack = models.ForeignKey(Stack, models.PROTECT, related_name="jobs")
    phase = models.CharField(max_length=5, choices=Phase)
    state = models.CharField(max_length=12, choices=State, default=State.QUEUED, db_index=True)
    worker = models.CharField(max_length=255, blank=True)
    sandboxed = models.BooleanField(default=True)
    shared_network = models.BooleanField(default=False, db_default=False)
    # The portal asked for it by itself, so nobody is waiting for it.
    is_background = models.BooleanField(default=False)
    # It is to stop for a person's job, and to queue again.
    gives_way = models.BooleanField(default=False)

    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True)
    claimed_at = models.DateTimeField(null=True)
    lease_expires_at = models.DateTimeField(null=True)
    cancel_requested_at = models.DateTimeField(null=True)
    kill_requested_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    # Committed before the engine is spawned. This is what makes a plan single-use.
    apply_started_at = models.DateTimeField(null=True)
    exit_code = models.IntegerField(null=True)
    # Set when people have checked the state after an apply that did not end by itself.
    recovered_at = models.DateTimeField(null=True)

    # [{"name", "status": running | done | failed, "seconds"}]
    steps = models.JSONField(default=list)
    # [{"address", "action", "status": pending | running | done | failed, "seconds"}]
    progress = models.JSONField(default=list)
    # [{"host", "port", "verdict"}]: each is an `iacportal.sandbox.egress.contacts.Contact`.
    hosts = models.JSONField(default=list, db_default=[])
    replaces_applied = models.PositiveIntegerField(default=0)

    lock_refused_at = models.DateTimeField(null=True)
    lock_wait_seconds = models.FloatField(default=0)
    lock_wait_is_estimate = models.BooleanField(default=False)
    lock_timed_out = models.BooleanField(default=False)

    class Meta:
        ordering = ["pk"]
        indexes = [
            models.Index(fields=["id"], condition=WITHOUT_ORDERLY_EXIT, name="disorderly_applies"),
            models.Index(fields=["ended_at"], name="job_by_end"),
            models.Index(
                fields=["stack", "ended_at"],
                condition=Q(apply_started_at__isnull=False),
                name="apply_by_stack",
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["stack"], condition=Q(state="running"), name="one_running_job_per_stack"
            ),
            models.UniqueConstraint(
                fields=["run"],
                condition=Q(state__in=["queued", "running"]),
                name="one_active_job_per_run",
            ),
            models.UniqueConstraint(
                fields=["run"],
                condition=Q(apply_started_at__isnull=False),
                name="one_started_apply_per_run",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.phase} job of run {self.run_id}"

    def set(self, **values: object) -> None:
        for name, value in values.items():
            setattr(self, name, value)
        self.save(update_fields=list(values))


class CommandRun(models.Model):
    """One of the stack's own shell commands, as a run ran it. Its texts are scrubbed."""

    class Stage(models.TextChoices):
        BEFORE_PLAN = "before_plan", "Before the plan"
        AFTER_PLAN = "after_plan", "After the plan"

    class Status(models.TextChoices):
        DONE = "done"
        FAILED = "failed"
        CUT_SHORT = "cut_short"
        NOT_STARTED = "not_started"

    run = models.ForeignKey(Run, models.CASCADE, related_name="commands")
    stage = models.CharField(max_length=12, choices=Stage)
    command = models.TextField()
    status = models.CharField(max_length=12, choices=Status)
    exit_code = models.IntegerField(null=True)
    seconds = models.FloatField()
    output = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.stage} command of run {self.run_id}"


class LogChunk(models.Model):
    """Whole lines, scrubbed before they are stored. A reader asks for the chunks after an ID."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="log_chunks", db_index=False)
    text = models.TextField()

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["run", "id"], name="log_by_run")]

    def __str__(self) -> str:
        return f"log of run {self.run_id}"
