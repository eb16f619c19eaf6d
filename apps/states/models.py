import time
import zlib

from django.db import connection, models
from django.utils import timezone

from apps.core import keys
from apps.core.errors import Conflict
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from iacportal.tf.errors import TfError

FORMAT_VERSION = 1
_LARGE_BYTES = 4 * 2**20


class Pruned(Conflict, TfError):
    """Also a `TfError`, so that whatever passes over an unreadable state passes over this one."""

    code = "pruned"


class SealedState(models.Model):
    """A state file's exact bytes, compressed with zlib and then encrypted."""

    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    stack = models.ForeignKey(Stack, models.PROTECT, related_name="+")
    wrapped_key = models.TextField()
    sealed = models.BinaryField()
    size = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def seal(self, content: bytes) -> None:
        self.size = len(content)
        self._retire_connection_if_large()
        self.wrapped_key = keys.new_wrapped_key()
        self.sealed = keys.encrypt(
            zlib.compress(content, 1), wrapped_key=self.wrapped_key, context=self._context
        )

    def read(self) -> bytes:
        self._retire_connection_if_large()
        return zlib.decompress(
            keys.decrypt(bytes(self.sealed), wrapped_key=self.wrapped_key, context=self._context)
        )

    def _retire_connection_if_large(self) -> None:
        """Once this request or job is over, since libpq never shrinks a connection's buffers."""
        if self.size > _LARGE_BYTES:
            connection.close_at = time.monotonic()

    @property
    def _context(self) -> str:
        return f"state of stack {self.stack_id}"


class PrunableState(SealedState):
    """Retention takes its content, and leaves the row."""

    pruned_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    def require_content(self) -> None:
        if self.pruned_at:
            raise Pruned(
                f"The content of {self} was pruned on {timezone.localdate(self.pruned_at)}, as "
                "IACPORTAL_KEEP_STATE_DAYS asks. Choose a later version, or take it from a backup."
            )

    def read(self) -> bytes:
        self.require_content()
        return super().read()


class StateVersion(PrunableState):
    """Never changed once written, except by pruning."""

    # True for a copy of a stack's own backend; False for the state that the portal serves.
    is_snapshot = models.BooleanField(default=False)
    serial = models.PositiveBigIntegerField()
    lineage = models.CharField(max_length=200)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="state_versions")

    class Meta:
        ordering = ["-pk"]
        indexes = [
            models.Index(
                fields=["created_at"], condition=models.Q(is_snapshot=True), name="snapshot_by_time"
            )
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["stack", "serial"],
                condition=models.Q(is_snapshot=False),
                name="one_version_per_serial",
            )
        ]

    def __str__(self) -> str:
        return f"serial {self.serial} of {self.stack}"


class RescuedState(PrunableState):
    """An `errored.tfstate`: what an apply knew when its backend would not take it."""

    job = models.OneToOneField(Job, models.PROTECT, related_name="rescued_state")

    def __str__(self) -> str:
        return f"state rescued from run {self.job.run_id}"


class StateLock(models.Model):
    stack = models.OneToOneField(Stack, models.CASCADE, related_name="+")
    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    lock_id = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.lock_id

    @property
    def holder_is_dead(self) -> bool:
        return self.job.state != Job.State.RUNNING


class StateClaim(models.Model):
    """Where a stack with its own backend last found its state."""

    stack = models.OneToOneField(Stack, models.CASCADE, related_name="state_claim")
    address = models.CharField(max_length=500)  # As its runs show it.
    # Digests of the state's name on its server, and of that server. Empty where unknown.
    name_digest = models.CharField(max_length=64, blank=True, db_index=True)
    server_digest = models.CharField(max_length=64, blank=True)
    since = models.DateTimeField()

    def __str__(self) -> str:
        return self.address


class StateRead(models.Model):
    """This job's reading of this stack's state is in the audit log already."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    stack = models.ForeignKey(Stack, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "stack"], name="one_read_per_job")]

    def __str__(self) -> str:
        return f"{self.stack} read by the {self.job}"


class JobToken(models.Model):
    job = models.OneToOneField(Job, models.CASCADE, related_name="+")
    hash = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"token of the {self.job}"
