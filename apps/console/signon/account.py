"""A person's own ways of signing in, and confirming who they are."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from apps.console.shared.forms import form_page, posted
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.shown_once import shown_once
from apps.console.signon.forms import NewAuthenticatorForm, ProofForm, next_url
from apps.core import keys
from apps.signon import authenticators, oidc
from apps.signon.identities import is_linked, require_may_use_password
from apps.signon.models import RecoveryCode
from apps.signon.proof import browser_sign_in

_NEW_SECRET = "new_authenticator.1"


def confirm(request: ConsoleRequest) -> HttpResponse:
    user, back = request.user, next_url(request)
    needs_second_factor = "second_factor" in request.GET
    if is_linked(user):
        purpose = oidc.Purpose(back, user.pk, needs_second_factor=needs_second_factor)
        return HttpResponseRedirect(oidc.authorization_url(request, purpose))
    require_may_use_password(user)
    form = ProofForm(user, posted(request))
    if needs_second_factor and not form.asks_code:
        return redirect(f"{reverse('account-second-factor')}?{urlencode({'next': back})}")
    if form.is_valid():
        with form.showing_refusals():
            form.verify()
            _confirmed(request, second_factor=form.asks_code)
            return HttpResponseRedirect(back)
    return form_page(request, "signon/confirm.html", form, back=back)


@shown_once("account-second-factor")
def second_factor(request: ConsoleRequest) -> HttpResponse:
    user = request.user
    require_may_use_password(user)
    if not authenticators.has_authenticator(user):
        return _add_authenticator(request)
    form = ProofForm(user, posted(request))
    if form.is_valid():
        with form.showing_refusals():
            form.verify()
            if "remove" not in request.POST:
                return _show_codes(request, authenticators.recovery_codes_renew(user=user))
            authenticators.authenticator_remove(user=user)
            _confirmed(request, second_factor=False)
            messages.success(request, "Removed your second factor, and signed other browsers out.")
            return redirect("account")
    codes_left = RecoveryCode.objects.filter(authenticator__user=user).count()
    return form_page(request, "signon/second_factor.html", form, codes_left=codes_left)


def link(request: ConsoleRequest) -> HttpResponse:
    user = request.user
    require_may_use_password(user)
    form, onward = ProofForm(user, posted(request)), ""
    if form.is_valid():
        with form.showing_refusals():
            form.verify()
            purpose = oidc.Purpose(reverse("account"), user.pk, links=True)
            onward = oidc.authorization_url(request, purpose)
    return form_page(request, "signon/link.html", form, onward=onward, provider=settings.OIDC_NAME)


def _add_authenticator(request: ConsoleRequest) -> HttpResponse:
    user = request.user
    # Kept until it is used, since a reload must not outdate the code that was just scanned.
    wrapped = request.session.setdefault(
        _NEW_SECRET, keys.wrap(authenticators.new_secret().encode())
    )
    secret = keys.unwrap(wrapped).decode()
    form = NewAuthenticatorForm(user, posted(request))
    if form.is_valid():
        with form.showing_refusals():
            form.verify()
            code = form.cleaned_data["code"]
            codes = authenticators.authenticator_add(user=user, secret=secret, code=code)
            del request.session[_NEW_SECRET]
            _confirmed(request, second_factor=True)
            return _show_codes(request, codes)
    return form_page(
        request,
        "signon/add_authenticator.html",
        form,
        secret=secret,
        qr_svg=_qr_svg(authenticators.setup_uri(user, secret)),
        back=next_url(request, "account"),
    )


def _qr_svg(text: str) -> str:
    # Slow to import, and rarely needed.
    import qrcode
    from qrcode.image.svg import SvgPathFillImage

    return qrcode.make(text, image_factory=SvgPathFillImage).to_string(encoding="unicode")


def _show_codes(request: ConsoleRequest, codes: list[str]) -> HttpResponse:
    context = {"codes": "\n".join(codes), "back": next_url(request, "account")}
    return render(request, "signon/recovery_codes.html", context)


def _confirmed(request: ConsoleRequest, *, second_factor: bool) -> None:
    browser_sign_in(
        request, request.user, method="confirmation", at=timezone.now(), second_factor=second_factor
    )
