"""These forms only parse. What is required, and by whom, is for the services to say."""

from typing import Any

from django import forms
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.db.models import QuerySet

from apps.console.shared.forms import ListField, line, lines
from apps.core.errors import Invalid, PortalError
from apps.runs.models import Run


class Comment(forms.CharField):
    def __init__(self, *, placeholder: str, **kwargs: Any) -> None:
        widget = forms.Textarea({"rows": 2, "placeholder": placeholder})
        super().__init__(required=False, max_length=2000, widget=widget, **kwargs)

    def to_python(self, value: str | None) -> str:
        """A browser counts a line break as one character, and then sends two."""
        return (value or "").replace("\r\n", "\n").strip()


class Addresses(ListField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(widget=lines(2, "aws_instance.web[0]"), **kwargs)


class Verbatim(forms.CharField):
    """One line that the service insists on. `suggest` names a list of suggestions on the page."""

    def __init__(self, example: str, *, suggest: str = "", **kwargs: Any) -> None:
        widget = line(example)
        widget.attrs |= {"class": "mono", "required": True, "list": suggest or False}
        super().__init__(required=False, widget=widget, **kwargs)


class LockId(Verbatim):
    def __init__(self) -> None:
        super().__init__("", label="Type the lock's ID", help_text="No other lock is released.")


class KeepInMemory(MemoryFileUploadHandler):
    """Plans and states hold secrets in clear, and Django would spool a large file to disk."""

    def handle_raw_input(self, *args: object, **kwargs: object) -> None:
        self.activated = True


class Emergency(forms.BooleanField):
    def __init__(self) -> None:
        super().__init__(
            label="This is an emergency",
            required=False,
            help_text="It needs a reason and one approver, and passes a freeze. It is marked "
            "everywhere, and a second approver reviews it afterwards.",
        )


class ActionForm(forms.Form):
    def refuse(self, error: PortalError) -> None:
        field = error.field if isinstance(error, Invalid) else ""
        self.add_error(field if field in self.fields else None, error.detail)


class PlanForm(ActionForm):
    reason = Comment(label="Reason", placeholder="What approvers should know")
    mode = forms.ChoiceField(
        initial=Run.Mode.NORMAL,
        widget=forms.RadioSelect,
        choices=[
            (Run.Mode.NORMAL, "Normal: make the infrastructure match the code"),
            (Run.Mode.REFRESH_ONLY, "Refresh only: make the state match the infrastructure"),
            (Run.Mode.DESTROY, "Destroy: remove everything that this stack manages"),
        ],
    )
    replace = Addresses(
        label="Resources to replace",
        help_text="One address a line. Each is made anew, even if its code is unchanged.",
    )
    ref = forms.CharField(
        label="Preview another branch, tag or commit",
        required=False,
        widget=forms.TextInput({"spellcheck": "false", "autocapitalize": "none"}),
        help_text="A preview shows what would change, and can never be applied.",
    )
    generate_config = forms.BooleanField(
        label="Generate configuration for import blocks",
        required=False,
        help_text="Makes a preview that writes the resources which they name and the code lacks.",
    )
    emergency = Emergency()
    targets = Addresses(
        label="Plan only these, in an emergency",
        help_text="One address a line. The rest of the code stays unapplied.",
    )


class RepairForm(ActionForm):
    lock_id = LockId()
    reason = Comment(label="What have you checked?", placeholder="The approvers will read this")
    emergency = Emergency()


class DecisionForm(ActionForm):
    reason = Comment(placeholder="Kept with your decision")
    note = Comment(
        label="Was it needed, and is anything left to do?", placeholder="Kept with the run"
    )
    acknowledge = forms.Field(required=False, widget=forms.MultipleHiddenInput)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        # When the page moves on by itself, htmx carries this element over, text and all.
        self.fields["reason"].widget.attrs["hx-preserve"] = True


class RunKindForm(forms.Form):
    """Checks come daily, so they are listed only when asked for."""

    kind = forms.ChoiceField(
        required=False, choices=[("", "All but checks"), *Run.Kind.choices, ("all", "All")]
    )

    def matches(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        if not self.is_valid():
            return runs.none()
        match self.cleaned_data["kind"]:
            case "":
                return runs.exclude(kind__in=Run.CHECK_KINDS)
            case "all":
                return runs
            case kind:
                return runs.filter(kind=kind)


class SearchForm(forms.Form):
    q = forms.CharField(required=False, max_length=1000)
