"""A person's own e-mail."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.accounts.models import User
from apps.console.notifications.forms import PreferencesForm
from apps.console.shared.editing import editing
from apps.console.shared.forms import form_page, posted
from apps.console.shared.requests import ConsoleRequest
from apps.notifications.audience import preferences_set, topics_wanted
from apps.notifications.deliveries import deliveries_matching, user_send_test, why_not_mailable
from apps.notifications.models import TEST


@editing(User)
def preferences(request: ConsoleRequest) -> HttpResponse:
    user = request.user
    form = PreferencesForm(posted(request), initial={"events": topics_wanted(user)})
    if form.is_valid():
        preferences_set(actor=request.access.actor, **form.cleaned_data)
        messages.success(request, "Saved what you are sent.")
        return redirect("account-notifications")
    return form_page(
        request,
        "notifications/account.html",
        form,
        why_not=why_not_mailable(user),
        delivery=deliveries_matching(user=user.username, event=TEST).first(),
    )


@require_POST
def send_test(request: ConsoleRequest) -> HttpResponse:
    user_send_test(actor=request.access.actor)
    messages.success(request, f"A test is on its way to {request.user.email}.")
    return redirect("account-notifications")
