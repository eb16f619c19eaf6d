"""The base of the forms that filter a list. `<c-filters>` draws one."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.db.models import Model, QuerySet
from django.http import QueryDict

from apps.core.errors import Invalid

ANY = ("", "Any")


class Day(forms.DateField):
    widget = forms.DateInput({"type": "date"})


class FilterForm(forms.Form):
    """Always bound to the URL's query, in which any filter may be left out."""

    def __init__(self, query: QueryDict) -> None:
        super().__init__(query)
        for field in self.fields.values():
            field.required = False

    def offer(self, rows: QuerySet[Model], lookups: Mapping[str, str]) -> None:
        """A menu for each lookup, of what is on these rows alone, so it names nothing hidden."""
        noun = rows.model._meta.verbose_name
        for name, lookup in lookups.items():
            self.fields[name] = forms.ChoiceField(
                required=False,
                choices=menu_of(rows.order_by(lookup).values_list(lookup, flat=True).distinct()),
                error_messages={"invalid_choice": f"No {noun} has the {name} “%(value)s”."},
            )

    def require_valid(self) -> dict[str, Any]:
        """For a download, which has no form to show an error in."""
        for name, errors in self.errors.items():
            raise Invalid(f"{self[name].label}: {errors[0]}")
        return self.cleaned_data


def menu_of(values: Iterable[str | None]) -> list[tuple[str, str]]:
    return [ANY, *((value, value) for value in values if value)]
