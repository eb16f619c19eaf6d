"""Where approvers confirm the accounts that an administrator has had a way into."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from apps.accounts.openings import people_behind
from apps.approvals import confirming
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Invalid


@require_safe
def index(request: ConsoleRequest) -> HttpResponse:
    confirming.require_approver_anywhere(request.access)
    actor = request.access.actor
    behind_actor = people_behind(actor)
    not_yet = "Your own account must be confirmed first." * bool(confirming.why_unconfirmed(actor))
    accounts = [
        (user, list(user.openings.all()), not_yet or confirming.why_not_confirm(user, behind_actor))
        for user in confirming.unconfirmed_users()
    ]
    return render(request, "signon/confirmations.html", {"accounts": accounts})


@require_POST
def confirm(request: ConsoleRequest, user_id: int) -> HttpResponse:
    try:
        opening = int(request.POST["opening"]) if "opening" in request.POST else None
    except ValueError:
        raise Invalid("The form is damaged. Reload the page.") from None
    try:
        user = confirming.account_confirm(
            actor=request.access.actor, user_id=user_id, opening=opening
        )
    except Conflict as refusal:
        messages.warning(request, refusal.detail)
    else:
        messages.success(request, f"You confirmed the account {user}.")
    return redirect("confirmations")
