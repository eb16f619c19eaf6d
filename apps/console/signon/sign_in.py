"""The ways in: a password, the setup link and a password link."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from apps.accounts import attempts, passwords
from apps.accounts.models import User
from apps.accounts.services import sign_in_failure_record, sign_out_record
from apps.console.shared.forms import VERBATIM, Form, form_page, posted
from apps.console.signon.second_step import after_password
from apps.signon.identities import require_may_use_password


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "The username or password is wrong, or the account is deactivated.",
    }

    def clean(self) -> dict[str, Any]:
        if self.errors:
            return self.cleaned_data
        assert self.request is not None
        username = self.cleaned_data["username"]
        try:
            with attempts.limited(attempts.of_sign_in(self.request, username)):
                return super().clean()
        except attempts.TooManyFailures as refusal:
            raise forms.ValidationError(refusal.detail) from None
        except forms.ValidationError:
            sign_in_failure_record(username=username)
            raise


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "signon/sign_in.html"
    redirect_authenticated_user = True

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(
            needs_setup=bool(passwords.setup_token()),
            provider=settings.OIDC_ISSUER and settings.OIDC_NAME,
            passwords_on=settings.PASSWORD_SIGN_IN,
            **kwargs,
        )

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        passwords.require_passwords_on()
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        return after_password(
            self.request, form.get_user(), method="password", next_url=self.get_success_url()
        )


class SignOut(LogoutView):
    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if isinstance(request.user, User):
            sign_out_record(user=request.user)
        return super().post(request, *args, **kwargs)


class NewPasswordForm(Form):
    password = forms.CharField(
        label="New password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="At least 10 characters, and not a common password.",
    )
    password_again = forms.CharField(
        label="New password, again",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_password_again(self) -> None:
        if self.cleaned_data["password_again"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ. Type both again.")


class SetupForm(NewPasswordForm):
    username = forms.CharField(
        widget=forms.TextInput({**VERBATIM, "autocomplete": "username", "autofocus": True})
    )
    full_name = forms.CharField(required=False)
    email = forms.EmailField(required=False, help_text="The address in your git commits.")

    field_order = ["username", "full_name", "email"]


@login_not_required
def setup(request: HttpRequest, token: str) -> HttpResponse:
    passwords.setup_token_check(token)
    form = SetupForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            del form.cleaned_data["password_again"]
            user = passwords.first_admin_create(token=token, **form.cleaned_data)
            return after_password(request, user, method="setup link", next_url=reverse("admin"))
    return form_page(request, "signon/setup.html", form)


@login_not_required
def password_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = passwords.password_token_user(user_id=user_id, token=token)
    require_may_use_password(user)
    form = NewPasswordForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            password = form.cleaned_data["password"]
            user = passwords.password_token_use(user_id=user_id, token=token, password=password)
            messages.success(request, f"Your password is set. Your username is {user}.")
            return after_password(request, user, method="password link", next_url=reverse("home"))
    return form_page(request, "signon/password_link.html", form, person=user)
