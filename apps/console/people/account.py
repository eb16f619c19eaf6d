"""A person's own roles, password and API tokens."""

from dataclasses import dataclass

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from apps.accounts.models import ApiToken, Grant, Role, User
from apps.accounts.passwords import password_change
from apps.accounts.tokens import token_issue, token_revoke, tokens_of
from apps.console.people.grants import grants_matching
from apps.console.people.token_scopes import NamedToken, environments_seen, scope_named
from apps.console.shared.forms import Form, ListField, form_page, line, posted
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.shown_once import shown_once
from apps.console.signon.sign_in import NewPasswordForm
from apps.signon.authenticators import has_authenticator
from apps.signon.identities import identities
from apps.signon.models import Identity
from apps.stacks.permissions import Access


@dataclass(frozen=True)
class WaysIn:
    # The provider's name. Empty if there is none.
    provider: str
    identity: Identity | None
    uses_password: bool
    has_second_factor: bool


def ways_in(user: User) -> WaysIn:
    identity = identities().filter(user=user).first()
    return WaysIn(
        provider=settings.OIDC_NAME if settings.OIDC_ISSUER else "",
        identity=identity,
        uses_password=settings.PASSWORD_SIGN_IN and not identity and not user.is_service,
        has_second_factor=has_authenticator(user),
    )


class TokenForm(Form):
    name = forms.CharField(label="What will use the token?", widget=line("deploy pipeline"))
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[*((days, f"In {days} days") for days in (7, 30, 90, 365)), ("", "Never")],
        coerce=int,
        empty_value=None,
        initial=ApiToken.USUAL_DAYS,
        required=False,
    )
    roles = forms.MultipleChoiceField(
        label="Only these roles",
        choices=[choice for choice in Role.choices if choice[0] != Role.ADMIN],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none for every role that its owner holds.",
    )
    stacks = ListField(
        label="Only these stacks",
        separator=", ",
        widget=line("prod-network, prod-database"),
        help_text="They add to the ticked environments. With neither, it works everywhere.",
    )

    def __init__(self, access: Access, data: QueryDict | None = None) -> None:
        super().__init__(data)
        self._access = access
        self.fields["environments"] = forms.MultipleChoiceField(
            label="Only these environments",
            choices=[(each.slug, each.slug) for each in environments_seen(access)],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )

    def issue(self, user: User) -> str:
        """The secret, or nothing if the form now shows what is wrong."""
        if self.is_valid():
            limits = dict(self.cleaned_data)
            name, days = limits.pop("name"), limits.pop("days")
            with self.showing_refusals():
                scope, actor = scope_named(self._access, **limits), self._access.actor
                return token_issue(actor=actor, user=user, name=name, scope=scope, days=days)[1]
        return ""


class ChangePasswordForm(NewPasswordForm):
    old_password = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password", "autofocus": True}),
    )

    field_order = ["old_password"]


@shown_once("account")
def account(request: ConsoleRequest) -> HttpResponse:
    """A new token is in the reply to its form, since a redirect would have to store it."""
    user, form = request.user, TokenForm(request.access, posted(request))
    if new_token := form.issue(user):
        form = TokenForm(request.access)
    return form_page(
        request,
        "people/account.html",
        form,
        grants=grants_matching(Grant.held_by(user.pk)),
        tokens=list(map(NamedToken, tokens_of(user))),
        new_token=new_token,
        ways=ways_in(user),
        portal_url=settings.PORTAL_URL,
    )


def password(request: ConsoleRequest) -> HttpResponse:
    user, form = request.user, ChangePasswordForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            del form.cleaned_data["password_again"]
            password_change(user=user, **form.cleaned_data)
            update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed. Other browsers are signed out.")
            return redirect("account")
    return form_page(request, "people/password.html", form)


@require_POST
def revoke_token(request: ConsoleRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=token_id)
    token_revoke(actor=request.access.actor, token=token)
    messages.success(request, f"Revoked the token {token}.")
    return redirect("account")
