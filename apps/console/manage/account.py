"""A person's own roles, password and API tokens."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from apps.accounts.models import Grant
from apps.accounts.passwords import password_change
from apps.accounts.tokens import token_create, token_revoke
from apps.console.manage.forms import Form, form_page, line, posted
from apps.console.manage.grants import grants_matching
from apps.console.manage.sign_in import NewPasswordForm
from apps.console.requests import ConsoleRequest


class TokenForm(Form):
    name = forms.CharField(label="What will use the token?", widget=line("deploy pipeline"))


class ChangePasswordForm(NewPasswordForm):
    old_password = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password", "autofocus": True}),
    )

    field_order = ["old_password"]


def account(request: ConsoleRequest) -> HttpResponse:
    """A new token is in the reply to its form, since a redirect would have to store it."""
    user, form, new_token = request.user, TokenForm(posted(request)), ""
    if form.is_valid():
        with form.showing_refusals():
            new_token = token_create(actor=user.actor, user=user, **form.cleaned_data)
            form = TokenForm()
    return form_page(
        request,
        "accounts/account.html",
        form,
        grants=grants_matching(Grant.held_by(user.pk)),
        tokens=user.tokens.filter(revoked_at=None),
        new_token=new_token,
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
    return form_page(request, "accounts/password.html", form)


@require_POST
def revoke_token(request: ConsoleRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(request.user.tokens, pk=token_id)
    token_revoke(actor=request.access.actor, token=token)
    messages.success(request, f"Revoked the token {token}.")
    return redirect("account")
