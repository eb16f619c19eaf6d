from typing import Any

from django import forms
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from apps.accounts.models import User
from apps.accounts.passwords import password_check
from apps.console.shared.forms import VERBATIM, Form
from apps.signon.authenticators import code_spend, has_authenticator
from apps.signon.identities import require_may_use_password


def next_url(request: HttpRequest, otherwise: str = "home") -> str:
    wanted = request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours and wanted.isprintable() else reverse(otherwise)


def code_field(help_text: str, *, autofocus: bool = False) -> forms.CharField:
    attributes = {**VERBATIM, "autocomplete": "one-time-code", "autofocus": autofocus}
    return forms.CharField(max_length=40, widget=forms.TextInput(attributes), help_text=help_text)


class CodeForm(Form):
    code = code_field("From your authenticator app, or one of your recovery codes.", autofocus=True)


class ProofForm(Form):
    """Asks someone who is signed in for every factor that they have."""

    password = forms.CharField(
        strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )
    code = code_field("From your authenticator app, or one of your recovery codes.")

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        self.user, self.asks_code = user, has_authenticator(user)
        if not self.asks_code:
            del self.fields["code"]

    def verify(self) -> None:
        require_may_use_password(self.user)
        password_check(user=self.user, password=self.cleaned_data["password"], field="password")
        if self.asks_code:
            code_spend(user=self.user, code=self.cleaned_data["code"])


class NewAuthenticatorForm(ProofForm):
    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(user, *args)
        self.fields["code"] = code_field("The six digits that the app now shows.")
