from django import forms
from django.db.models import QuerySet
from django.http import QueryDict

from apps.console.shared.filters import ANY, FilterForm
from apps.fleet.readiness.catalog import ITEMS
from apps.fleet.readiness.verdicts import Verdict
from apps.fleet.resources import MAX_LENGTH
from apps.fleet.survey import SCOPE_LOOKUPS
from apps.fleet.versions import KINDS
from apps.stacks.models import Stack


class ScopeFilters(FilterForm):
    def __init__(self, query: QueryDict, visible: QuerySet[Stack]) -> None:
        super().__init__(query)
        self.offer(visible, SCOPE_LOOKUPS)

    @property
    def scope(self) -> dict[str, str]:
        return {name: self.cleaned_data[name] for name in SCOPE_LOOKUPS}


class VersionFilters(ScopeFilters):
    kind = forms.ChoiceField(choices=[ANY, *((each, f"{each.title()}s") for each in KINDS)])
    only = forms.ChoiceField(
        label="Show", choices=[("", "All"), ("behind", "Behind"), ("unpinned", "Unpinned")]
    )
    name = forms.CharField(widget=forms.HiddenInput)


class ResourceFilters(ScopeFilters):
    q = forms.CharField(
        label="Address, type, ID or ARN",
        max_length=MAX_LENGTH,
        widget=forms.SearchInput({"placeholder": "i-0abc12, aws_s3_bucket or arn:aws:…"}),
    )


class ReadinessFilters(ScopeFilters):
    item = forms.ChoiceField(choices=[ANY, *((each.id, each.title) for each in ITEMS)])
    verdict = forms.ChoiceField(label="Result", choices=[ANY, *Verdict.choices])
