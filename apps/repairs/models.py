from django.db import models

from apps.core import keys
from apps.core.fields import EncryptedTextField
from apps.runs.models import Job, Run
from apps.states.models import SealedState, StateVersion
from iacportal.phrases import first_few

FORMAT_VERSION = 1


class StateOperation(models.Model):
    """What a state run or a repair is to do, what any rehearsal found, and what it wrote."""

    class Kind(models.TextChoices):
        IMPORT = "import", "Import a resource"
        MOVE = "mv", "Move an address"
        REMOVE = "rm", "Remove from the state"
        UNTAINT = "untaint", "Untaint a resource"
        REPLACE_PROVIDER = "replace_provider", "Replace a provider"
        RESTORE = "restore", "Restore a version"
        PUSH_RESCUED = "push_rescued", "Push the rescued state"
        ADOPT_FILE = "adopt_file", "Adopt a state file"
        ADOPT_REMOTE = "adopt_remote", "Adopt the remote backend's state"
        FORCE_UNLOCK = "force_unlock", "Force-unlock"

    class Repair(models.TextChoices):
        """The portal chooses these. None is rehearsed, so they need neither git nor an engine."""

        RELEASE_LOCK = "release_lock", "Release the lock"
        RESTORE_RESCUED = "restore_rescued", "Restore the rescued state"
        SET_ASIDE_RESCUED = "set_aside_rescued", "Set the rescued state aside"
        CONFIRM_STATE = "confirm_state", "Confirm the state"

    ADOPTIONS = (Kind.ADOPT_FILE, Kind.ADOPT_REMOTE)

    format = models.PositiveSmallIntegerField(default=FORMAT_VERSION)
    run = models.OneToOneField(Run, models.CASCADE, related_name="state_operation")
    kind = models.CharField(max_length=20, choices=[*Kind.choices, *Repair.choices])

    # Addresses, or providers: `mv` and `replace-provider` have both, and `import` a destination.
    source = models.TextField(blank=True)
    destination = models.TextField(blank=True)
    # What `rm` forgets, or `untaint` keeps.
    addresses = models.JSONField(default=list, blank=True)
    # It may be a password. Show only `shown_import_id`.
    import_id = EncryptedTextField(blank=True)
    version = models.ForeignKey(StateVersion, models.PROTECT, null=True, related_name="+")
    # The apply that it recovers from.
    job = models.ForeignKey(Job, models.PROTECT, null=True, related_name="+")
    has_rescued_state = models.BooleanField(default=False)
    lock_id = models.CharField(max_length=200, blank=True)

    # From the rehearsal, scrubbed. A repair has only `lineage` and `serial_before`.
    # [{"address", "change": added | removed | moved | changed, "detail"}]
    affected = models.JSONField(default=list)
    shown_import_id = models.TextField(blank=True)
    # A `moved`, `import` or `removed` block that would do the same in code.
    suggestion = models.TextField(blank=True)
    # Why the run has no plan to show of what would follow.
    plan_error = models.TextField(blank=True)
    # What else approvers should know.
    caution = models.TextField(blank=True)
    lineage = models.CharField(max_length=200, blank=True)
    # None where there was no state.
    serial_before = models.PositiveBigIntegerField(null=True)
    # As rehearsed, and once it is written, as the backend has it.
    serial_after = models.PositiveBigIntegerField(null=True)
    # A JSON list of the values that providers mark, which a raw state may not.
    secrets_json = EncryptedTextField(blank=True)

    # From the write.
    backup = models.ForeignKey(StateVersion, models.PROTECT, null=True, related_name="+")
    written = models.ForeignKey(StateVersion, models.PROTECT, null=True, related_name="+")

    def __str__(self) -> str:
        after = f" after run {self.job.run_id}" if self.is_repair and self.job else ""
        return f"{self.get_kind_display()}{after}"

    @property
    def is_repair(self) -> bool:
        return self.kind in self.Repair

    @property
    def writes_state(self) -> bool:
        """Whether it writes a state that was rehearsed."""
        return not (self.is_repair or self.kind == self.Kind.FORCE_UNLOCK)

    @property
    def is_pushable(self) -> bool:
        """For a repair: whether a rehearsed push of the rescued state could do instead."""
        return self.has_rescued_state and self.kind != self.Repair.SET_ASIDE_RESCUED

    @property
    def subject(self) -> list[object]:
        """All that was asked for, and all that approvers are told of its result."""
        if self.is_repair:
            found = [self.has_rescued_state, self.lineage, self.serial_before]
            return [self.format, self.run_id, self.kind, self.job_id, self.lock_id, *found]
        asked = [self.kind, self.source, self.destination, self.addresses, self.import_id]
        named = [self.version_id, self.job_id, self.lock_id]
        return [self.format, self.run_id, *asked, *named, self.affected]

    @property
    def digest(self) -> str:
        """A repair has no manifest, so people approve this."""
        return keys.sha256(keys.canonical_json(self.subject))

    @property
    def explanation(self) -> str:
        """What approvers are asked to agree to."""
        if self.is_repair and self.job:
            return self._repair_sentence(self.job.run_id)
        return f"{self._sentence()} {self.caution}".strip()

    def _repair_sentence(self, run: int) -> str:
        release = " Its state lock is released." if self.lock_id else ""
        export = f"exported it on the server, with `iacportal state rescued {run}`"
        if self.kind == self.Repair.RESTORE_RESCUED:
            return (
                f"The backend refused the last state of run {run}, and the portal rescued it. It "
                f"becomes the stack's state, as a new version after serial {self.serial_before}."
                f"{release}"
            )
        if self.kind == self.Repair.SET_ASIDE_RESCUED:
            return (
                f"The state rescued from run {run} cannot be restored: it is damaged, or would "
                f"undo what a later run saved. The stack keeps serial {self.serial_before}. "
                f"Approve only after someone has {export}, and noted the resources that must be "
                f"imported.{release}"
            )
        if self.has_rescued_state:
            return (
                f"The stack's own backend refused the last state of run {run}, and the portal "
                f"rescued it. Approve only after someone has {export}, and pushed it to that "
                "backend."
            )
        if self.kind == self.Repair.RELEASE_LOCK:
            return (
                f"The worker of run {run} is gone and still holds the state lock. Approve only if "
                "its engine is no longer running, and you have checked at your provider for "
                "resources that it made but did not save. Once released, it cannot write state."
            )
        return (
            f"The engine of run {run} did not end in an orderly way, so the state may lack "
            "resources that it made. Approve only after you have checked at your provider."
        )

    def _sentence(self) -> str:
        untouched = "Nothing changes at the provider."
        named = first_few(self.addresses)
        match self.kind:
            case self.Kind.IMPORT:
                which = f" with the ID {self.shown_import_id}" if self.shown_import_id else ""
                return f"An existing object{which} is recorded as {self.destination}. {untouched}"
            case self.Kind.MOVE:
                return f"In the state, {self.source} becomes {self.destination}. {untouched}"
            case self.Kind.REMOVE:
                return (
                    f"The state forgets {named}. Nothing is destroyed, and this stack no longer "
                    "manages what it forgets."
                )
            case self.Kind.UNTAINT:
                return (
                    f"The taint is taken off {named}, so plans stop replacing what is there. "
                    f"{untouched} Approve only if it works: what its creation left undone, such "
                    "as a provisioner, is not tried again."
                )
            case self.Kind.REPLACE_PROVIDER:
                return f"The resources of {self.source} pass to {self.destination}. {untouched}"
            case self.Kind.RESTORE if self.version:
                return (
                    f"The content of serial {self.version.serial} becomes the state again, under "
                    f"a new, higher serial. {untouched} Whatever was made since is forgotten."
                )
            case self.Kind.PUSH_RESCUED if self.job:
                return (
                    f"The backend refused the last state of run {self.job.run_id}, and the portal "
                    "rescued it. It becomes the stack's state, and the stack takes applies again."
                )
            case self.Kind.ADOPT_FILE:
                return (
                    "The uploaded file becomes this stack's state. Approve only if nothing else "
                    "will go on managing its resources."
                )
            case self.Kind.ADOPT_REMOTE:
                return (
                    "The state in the backend that the configuration declares is copied into the "
                    "portal, and the stack uses the portal's backend from then on. The remote "
                    "copy is left as it is: nobody may apply against it afterwards."
                )
        return (
            f"The state lock {self.lock_id} is released, and no other. Approve only if the "
            "engine that took it is no longer running."
        )


class OperationState(SealedState):
    class Purpose(models.TextChoices):
        UPLOADED = "uploaded"
        # Exactly what the operation will write.
        REHEARSED = "rehearsed"

    operation = models.ForeignKey(StateOperation, models.CASCADE, related_name="states")
    purpose = models.CharField(max_length=10, choices=Purpose)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["operation", "purpose"], name="one_state_per_purpose")
        ]

    def __str__(self) -> str:
        return f"{self.purpose} state of run {self.operation.run_id}"
