"""Listing and giving roles, for the portal's pages and a stack's."""

from typing import Any

from django import forms
from django.db.models import Q

from apps.accounts.models import GlobalGrant, Grant, Role, Team, User
from apps.console.shared.forms import Form
from apps.stacks.models import Environment, ScopedGrant, Stack


class GrantForm(Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=Role, initial=Role.VIEWER)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["holder"] = forms.ChoiceField(
            label="Who",
            choices=[
                ("", "Choose a team or user"),
                ("Teams", [(f"team:{team.pk}", team.name) for team in Team.objects.all()]),
                (
                    "Users",
                    [(f"user:{u.pk}", u.username) for u in User.objects.filter(is_active=True)],
                ),
            ],
        )

    def clean_holder(self) -> dict[str, User | Team]:
        kind, _, pk = self.cleaned_data["holder"].partition(":")
        return {kind: Team.objects.get(pk=pk) if kind == "team" else User.objects.get(pk=pk)}


class PortalGrantForm(GrantForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        stacks = Stack.objects.filter(archived_at=None)
        self.fields["scope"] = forms.ChoiceField(
            label="Where",
            choices=[
                ("", "Choose where"),
                ("portal", "The whole portal"),
                ("Environments", [(f"environment:{e}", e.slug) for e in Environment.objects.all()]),
                ("Stacks", [(f"stack:{stack}", stack.slug) for stack in stacks]),
            ],
        )

    def clean_scope(self) -> Environment | Stack | None:
        match self.cleaned_data["scope"].split(":"):
            case ["environment", slug]:
                return Environment.objects.get(slug=slug)
            case ["stack", slug]:
                return Stack.objects.get(slug=slug)
            case _:
                return None


def grants_matching(condition: Q) -> list[Grant]:
    return _listed(condition, condition)


def grants_on(stack: Stack, *conditions: Q) -> list[Grant]:
    chosen = Q(*conditions)
    return _listed(chosen, chosen & (Q(stack=stack) | Q(environment=stack.environment)))


def _listed(portal_wide: Q, scoped: Q) -> list[Grant]:
    """The widest first."""
    by_holder = ("team__name", "user__username", "role")
    global_grants = GlobalGrant.objects.filter(portal_wide).select_related("user", "team")
    scoped_grants = (
        ScopedGrant.objects.filter(scoped)
        .select_related("user", "team", "environment", "stack")
        .order_by(*by_holder)
    )
    return [
        *global_grants.order_by(*by_holder),
        *sorted(scoped_grants, key=lambda grant: grant.scope),
    ]
