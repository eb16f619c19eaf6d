"""The ways in: a password, the setup link and a password link."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from apps.accounts import passwords
from apps.accounts.models import User
from apps.accounts.sign_ins import sign_in_failure_record, sign_in_record, sign_out_record
from apps.console.manage.forms import VERBATIM, Form, form_page, posted


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "The username or password is wrong, or the account is deactivated.",
    }


class SignIn(LoginView):
    form_class = SignInForm
    template_name = "accounts/sign_in.html"
    redirect_authenticated_user = True

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(needs_setup=bool(passwords.setup_token()), **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        sign_in_record(user=form.get_user(), method="password")
        return super().form_valid(form)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        if form.non_field_errors():
            sign_in_failure_record(username=form.cleaned_data["username"])
        return super().form_invalid(form)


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
            _sign_in(request, user, method="setup link")
            return redirect("admin")
    return form_page(request, "accounts/setup.html", form)


@login_not_required
def password_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = passwords.password_token_user(user_id=user_id, token=token)
    form = NewPasswordForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            passwords.password_set(user=user, password=form.cleaned_data["password"])
            _sign_in(request, user, method="password link")
            messages.success(request, f"Your password is set. You are signed in as {user}.")
            return redirect("home")
    return form_page(request, "accounts/password_link.html", form, person=user)


def _sign_in(request: HttpRequest, user: User, *, method: str) -> None:
    sign_in_record(user=user, method=method)
    login(request, user)
