"""One form for each operation. Its fields are the arguments of the service that it calls."""

from collections.abc import Callable
from typing import Any, ClassVar

from django import forms
from django.conf import settings

from apps.console.shared.action_forms import (
    ActionForm,
    Addresses,
    Comment,
    Emergency,
    LockId,
    Verbatim,
)
from apps.console.shared.forms import SECRET
from apps.repairs import operations
from apps.repairs.models import StateOperation
from apps.runs.models import Run

Kind = StateOperation.Kind


class OperationForm(ActionForm):
    kind: ClassVar[Kind]
    route: ClassVar[str]
    service: ClassVar[Callable[..., Run]]
    icon: ClassVar[str]
    # For the menu, and for the form's own page.
    summary: ClassVar[str]
    about: ClassVar[str]
    button: ClassVar[str] = "Rehearse it"
    # Where code can do the same: the kind of block, and an example.
    block: ClassVar[str] = ""
    snippet: ClassVar[str] = ""

    reason = Comment(label="Reason", placeholder="Why this is needed. The approvers will read it")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.order_fields(sorted(self.fields, key=lambda name: name in ("reason", "emergency")))
        self.fields["reason"].widget.attrs["required"] = True

    @property
    def arguments(self) -> dict[str, Any]:
        return self.cleaned_data


class ImportForm(OperationForm):
    kind, route, icon = Kind.IMPORT, "stack-import", "import"
    service = operations.import_request
    summary = "Take over an object that already exists."
    about = (
        "Records an object that already exists under an address in the code, so that the stack "
        "manages it. Use it when something was made by hand, or by an apply that could not save it."
    )
    block = "import"
    snippet = 'import {\n  to = aws_s3_bucket.logs\n  id = "my-logs"\n}'

    address = Verbatim(
        "aws_s3_bucket.logs",
        label="Address",
        help_text="Its resource block must already be on the stack's branch.",
    )
    import_id = Verbatim(
        "my-logs",
        label="The object's ID",
        help_text="The provider's page for the resource type says which ID it takes.",
    )
    # For some types, the ID is a password.
    import_id.widget.attrs |= SECRET


class MoveForm(OperationForm):
    kind, route, icon = Kind.MOVE, "stack-move", "move-right"
    service = operations.move_request
    summary = "Follow a rename in the code."
    about = (
        "Gives a resource or a module another address in the state. Use it after a rename in the "
        "code, when a plan would destroy the object and make it again."
    )
    block = "moved"
    snippet = "moved {\n  from = aws_instance.web\n  to   = aws_instance.frontend\n}"

    source = Verbatim("aws_instance.web", label="Present address", suggest="addresses")
    destination = Verbatim("aws_instance.frontend", label="New address")


class RemoveForm(OperationForm):
    kind, route, icon = Kind.REMOVE, "stack-remove", "unlink"
    service = operations.remove_request
    summary = "Stop managing something, without destroying it."
    about = (
        "Makes the state forget resources, and leaves the objects as they are. Use it when they "
        "pass to another stack or tool. Take them out of the code too, or a plan makes them anew."
    )
    block = "removed"
    snippet = "removed {\n  from = aws_instance.web\n\n  lifecycle {\n    destroy = false\n  }\n}"

    addresses = Addresses(
        label="Addresses",
        help_text=f"One a line, up to {operations.MAX_ADDRESSES}. A module counts as one.",
    )


class UntaintForm(OperationForm):
    kind, route, icon = Kind.UNTAINT, "stack-untaint", "bandage"
    service = operations.untaint_request
    summary = "Keep an object that the next apply would replace."
    about = (
        "An object is tainted when its creation fails part-way, and the next apply replaces it. "
        "Untaint it once you have checked that it works, and have finished by hand whatever was "
        "left undone: its provisioners do not run again."
    )

    addresses = Addresses(
        label="Addresses",
        help_text=f"One a line, up to {operations.MAX_ADDRESSES}. Name each instance by its key.",
    )


class ReplaceProviderForm(OperationForm):
    kind, route, icon = Kind.REPLACE_PROVIDER, "stack-replace-provider", "replace"
    service = operations.replace_provider_request
    summary = "Hand resources to a provider's new source."
    about = (
        "Hands every resource of one provider to another. Use it when a provider has moved to "
        "another namespace or registry, or when you switch to a fork."
    )

    source = Verbatim("hashicorp/random", label="Present provider", suggest="providers")
    destination = Verbatim("example/random", label="New provider")


class RestoreForm(OperationForm):
    kind, route, icon = Kind.RESTORE, "stack-restore-version", "history"
    service = operations.restore_request
    about = (
        "Writes an earlier version again, under a new, higher serial. Use it to undo a bad change "
        "to the state. It undoes nothing at the provider, and forgets whatever was made since."
    )


class PushRescuedForm(OperationForm):
    kind, route, icon = Kind.PUSH_RESCUED, "stack-push-rescued", "life-buoy"
    service = operations.push_rescued_request
    summary = "Store the state that an apply could not save."
    about = (
        "Stores the state that the portal rescued when the backend refused an apply's last write. "
        "Use it once the backend works again, so that the state knows what that apply made."
    )

    emergency = Emergency()


class StateFile(forms.FileField):
    def __init__(self) -> None:
        super().__init__(
            label="State file",
            widget=forms.FileInput,
            allow_empty_file=True,
            error_messages={"required": "Choose the state file."},
        )


class AdoptFileForm(OperationForm):
    kind, route, icon = Kind.ADOPT_FILE, "stack-adopt-file", "file-up"
    service = operations.adopt_file_request
    summary = "Start from a terraform.tfstate."
    about = (
        "Makes a state file the first state of this stack, which must still be empty. Use it to "
        "bring in infrastructure that was applied from a laptop or another tool."
    )

    file = StateFile()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["file"].help_text = (
            f"A terraform.tfstate, or the output of “state pull”, of up to "
            f"{settings.MAX_STATE_BYTES >> 20} MB. It is stored encrypted, and cannot be "
            "downloaded here."
        )
        self.fields["file"].widget.attrs |= {
            "data-max-bytes": settings.MAX_STATE_BYTES,
            "data-too-large": operations.state_too_large(),
        }

    @property
    def arguments(self) -> dict[str, Any]:
        typed = self.cleaned_data
        return {"content": typed["file"].read(), "reason": typed["reason"]}


class AdoptRemoteForm(OperationForm):
    kind, route, icon = Kind.ADOPT_REMOTE, "stack-adopt-remote", "cloud-download"
    service = operations.adopt_remote_request
    summary = "Move the state from its own backend into the portal."
    about = (
        "Copies the state from the backend that the code declares into the portal, which keeps it "
        "from then on. The remote copy stays as it is, so stop whatever else applies against it."
    )


class ForceUnlockForm(OperationForm):
    kind, route, icon = Kind.FORCE_UNLOCK, "stack-force-unlock", "lock-open"
    service = operations.force_unlock_request
    about = (
        "Releases the lock with the ID that you type, and never another. Use it only when the "
        "engine that took the lock is gone: unlocking a live apply can corrupt the state."
    )
    button = "Ask to release the lock"

    lock_id = LockId()
    emergency = Emergency()


FORMS = {form.kind: form for form in OperationForm.__subclasses__()}
