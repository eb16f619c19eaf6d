"""The way to the provider and back.

It starts from a link, never from a form: the CSP lets no form's redirect leave the portal.
"""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.views.decorators.http import require_GET

from apps.accounts.models import User
from apps.console.signon.forms import next_url
from apps.core.errors import Forbidden
from apps.signon import oidc
from apps.signon.identities import identities, person_admit
from apps.signon.proof import browser_sign_in


@login_not_required
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    return HttpResponseRedirect(oidc.authorization_url(request, oidc.Purpose(next_url(request))))


@login_not_required
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    person, purpose = oidc.answer_of(request)
    link_to = None
    if purpose.user_id:
        user = request.user
        if not isinstance(user, User) or user.pk != purpose.user_id:
            raise Forbidden("You were signed out meanwhile. Sign in and try again.")
        if purpose.links:
            link_to = user
        elif not identities().filter(user=user, subject=person.subject).exists():
            raise Forbidden(f"That was someone else's sign-in. Try again as {user}.")
    browser_sign_in(
        request,
        person_admit(person, link_to=link_to),
        method="single sign-on",
        at=person.authenticated_at,
        second_factor=person.used_second_factor,
    )
    name = settings.OIDC_NAME
    if purpose.links:
        messages.success(request, f"From now on, you sign in with {name}.")
    elif purpose.user_id and not person.authenticated_at:
        messages.warning(
            request,
            f"Your sign-in with {name} came without its time, so it does not count as recent. "
            "Ask an administrator to have the auth_time claim sent.",
        )
    elif purpose.needs_second_factor and not person.used_second_factor:
        messages.warning(
            request,
            f"Your sign-in with {name} shows no second factor. Use one there, or ask an "
            "administrator to check the amr and acr claims.",
        )
    return HttpResponseRedirect(purpose.next_url)
