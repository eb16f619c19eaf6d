from typing import Any

from django import forms

from apps.console.shared.action_forms import ActionForm, Comment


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
