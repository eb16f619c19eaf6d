"""Asking for a run on a stack. These only parse: what is required is for the services to say."""

from django import forms

from apps.console.shared.action_forms import ActionForm, Addresses, Comment, Emergency, LockId
from apps.runs.models import Run


class PlanForm(ActionForm):
    reason = Comment(label="Reason", placeholder="What approvers should know")
    apply_when_approved = forms.BooleanField(
        label="Apply when approved",
        required=False,
        help_text="The last approval applies it, in your name and through the whole gate. If "
        "this is not ticked, the environment's setting decides.",
    )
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
        label="Plan only these, in an emergency or a refresh",
        help_text="One address a line. The rest of the code stays unapplied.",
    )

    def clean_apply_when_approved(self) -> bool | None:
        """An empty box leaves it to the environment."""
        return self.cleaned_data["apply_when_approved"] or None


class RepairForm(ActionForm):
    lock_id = LockId()
    reason = Comment(label="What have you checked?", placeholder="The approvers will read this")
    emergency = Emergency()
