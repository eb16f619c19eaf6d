"""Between a right password and a sign-in, for an account with a second factor."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils import timezone

from apps.accounts.models import User
from apps.console.shared.forms import form_page, posted
from apps.console.signon.forms import CodeForm
from apps.signon.authenticators import code_spend, has_authenticator
from apps.signon.identities import require_may_use_password
from apps.signon.proof import browser_sign_in

_KEY = "awaiting_code.1"
_PATIENCE_SECONDS = 300


def after_password(request: HttpRequest, user: User, *, method: str, next_url: str) -> HttpResponse:
    require_may_use_password(user)
    if not has_authenticator(user):
        browser_sign_in(request, user, method=method, at=timezone.now(), second_factor=False)
        return HttpResponseRedirect(next_url)
    request.session.cycle_key()
    request.session[_KEY] = {
        "user_id": user.pk,
        "password": user.get_session_auth_hash(),
        "until": timezone.now().timestamp() + _PATIENCE_SECONDS,
        "method": method,
        "next_url": next_url,
    }
    return redirect("sign-in-code")


@login_not_required
def enter_code(request: HttpRequest) -> HttpResponse:
    if (user := _awaited_user(request)) is None:
        messages.warning(request, "That sign-in has expired. Start again.")
        return redirect("sign-in")
    require_may_use_password(user)
    form = CodeForm(posted(request))
    if form.is_valid():
        with form.showing_refusals():
            code_spend(user=user, code=form.cleaned_data["code"])
            begun = request.session.pop(_KEY)
            browser_sign_in(
                request, user, method=begun["method"], at=timezone.now(), second_factor=True
            )
            return HttpResponseRedirect(begun["next_url"])
    return form_page(request, "signon/code.html", form, person=user)


def _awaited_user(request: HttpRequest) -> User | None:
    begun = request.session.get(_KEY)
    if not begun or begun["until"] < timezone.now().timestamp():
        return None
    user = User.objects.filter(pk=begun["user_id"], is_active=True).first()
    return user if user and user.get_session_auth_hash() == begun["password"] else None
