"""The four answers to an incident, as one form and as one call."""

from datetime import datetime, time, timedelta
from typing import NamedTuple

from django import forms
from django.http import QueryDict
from django.utils import timezone

from apps.console.shared.forms import Form, TextField
from apps.core.actor import Actor
from apps.core.errors import Invalid
from apps.drift import services
from apps.drift.models import Incident, Triage
from apps.drift.selectors import ignorable_attributes

_MEANINGS = {
    Triage.KEEP: "The change is right. You get the edit to make in the code, "
    "and can record it in the state with a refresh-only plan of this resource.",
    Triage.REVERT: "The code is right. This starts a normal plan of the whole stack, "
    "which needs the usual approvals.",
    Triage.MANAGED_ELSEWHERE: "Something else sets one attribute, such as an autoscaler. "
    "It opens no incidents until a date that you choose.",
    Triage.OWNERSHIP_CONFLICT: "Two tools or stacks both manage it. "
    "Nothing runs, and the incident stays open while people settle whose it is.",
}
_USUAL_RULE_LIFE = timedelta(days=30)


class Answer(NamedTuple):
    triage: Triage
    meaning: str
    why_not: str


class TriageForm(Form):
    triage = forms.ChoiceField(
        choices=Triage.choices, error_messages={"required": "Choose one of the four answers."}
    )
    path = forms.CharField(label="Attribute", required=False, strip=False)
    expires_at = forms.DateField(
        label="Until the end of",
        required=False,
        widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"),
    )
    note = TextField(
        max_length=1000,
        widget=forms.Textarea({"rows": 2}),
        help_text="What happened, and why this is the answer.",
    )

    def __init__(self, data: QueryDict | None, *, incident: Incident) -> None:
        super().__init__(data, initial={"expires_at": timezone.localdate() + _USUAL_RULE_LIFE})
        paths = [(each.path, each.path) for each in ignorable_attributes(incident)]
        self.fields["path"].widget = forms.Select(choices=paths)
        why_not = {}
        if incident.is_deleted:
            why_not[Triage.MANAGED_ELSEWHERE] = "This is for one attribute, not a deleted resource."
        self.answers = [Answer(each, _MEANINGS[each], why_not.get(each, "")) for each in Triage]

    def clean_expires_at(self) -> datetime | None:
        day = self.cleaned_data["expires_at"]
        return timezone.make_aware(datetime.combine(day, time.max)) if day else None


def triage_as(
    *,
    actor: Actor,
    incident: Incident,
    triage: str,
    note: str,
    path: str,
    expires_at: datetime | None,
) -> None:
    match Triage(triage):
        case Triage.KEEP:
            services.incident_keep(actor=actor, incident=incident, note=note)
        case Triage.REVERT:
            services.incident_revert(actor=actor, incident=incident, note=note)
        case Triage.OWNERSHIP_CONFLICT:
            services.incident_dispute(actor=actor, incident=incident, note=note)
        case Triage.MANAGED_ELSEWHERE:
            if expires_at is None:
                raise Invalid("An ignore rule must expire. Say when.", field="expires_at")
            services.incident_ignore(
                actor=actor, incident=incident, note=note, path=path, expires_at=expires_at
            )
