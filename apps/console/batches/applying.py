"""The form that starts any batch."""

from django import forms

from apps.console.shared.action_forms import ActionForm
from apps.rollouts.models import MOST_AT_ONCE, USUALLY_AT_ONCE


class ApplyForm(ActionForm):
    at_once = forms.IntegerField(min_value=1, max_value=MOST_AT_ONCE, initial=USUALLY_AT_ONCE)
    keep_going = forms.BooleanField(required=False)
