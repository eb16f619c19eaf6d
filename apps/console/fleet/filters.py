from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from apps.core.errors import Invalid
from apps.fleet.readiness.catalog import ITEMS
from apps.fleet.readiness.verdicts import Verdict
from apps.fleet.resources import MAX_LENGTH
from apps.fleet.survey import SCOPE_LOOKUPS
from apps.fleet.versions import KINDS
from apps.stacks.models import Stack

_ANY = ("", "Any")


class ScopeFilters(forms.Form):
    def __init__(self, query: QueryDict, visible: QuerySet[Stack]) -> None:
        """Offers only what is on these stacks, so that it names nothing hidden."""
        super().__init__(query)
        for name, lookup in SCOPE_LOOKUPS.items():
            values = visible.order_by(lookup).values_list(lookup, flat=True).distinct()
            self.fields[name] = forms.ChoiceField(
                label=name.capitalize(),
                required=False,
                choices=[_ANY, *((value, value) for value in values if value)],
                error_messages={"invalid_choice": f"No stack has the {name} “%(value)s”."},
            )

    @property
    def scope(self) -> dict[str, str]:
        return {name: self.cleaned_data[name] for name in SCOPE_LOOKUPS}

    def required(self) -> dict[str, Any]:
        """For a download, which has no form to show an error in."""
        if not self.is_valid():
            raise Invalid(" ".join(str(errors[0]) for errors in self.errors.values()))
        return self.cleaned_data


class VersionFilters(ScopeFilters):
    kind = forms.ChoiceField(
        label="Kind",
        required=False,
        choices=[_ANY, *((each, f"{each.title()}s") for each in KINDS)],
    )
    only = forms.ChoiceField(
        label="Show",
        required=False,
        choices=[("", "All"), ("behind", "Behind"), ("unpinned", "Unpinned")],
    )
    name = forms.CharField(required=False, widget=forms.HiddenInput)


class ResourceFilters(ScopeFilters):
    q = forms.CharField(
        label="Address, type, ID or ARN",
        required=False,
        max_length=MAX_LENGTH,
        widget=forms.SearchInput({"placeholder": "i-0abc12, aws_s3_bucket or arn:aws:…"}),
    )


class ReadinessFilters(ScopeFilters):
    item = forms.ChoiceField(
        label="Item", required=False, choices=[_ANY, *((each.id, each.title) for each in ITEMS)]
    )
    verdict = forms.ChoiceField(label="Result", required=False, choices=[_ANY, *Verdict.choices])
