"""The list of batches, and making one of chosen stacks."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from apps.accounts.models import Role
from apps.console.rollouts.board import state_style
from apps.console.shared.action_forms import ActionForm, Comment
from apps.console.shared.forms import form_page, lines
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.stacks.selection import selected_slugs
from apps.core.errors import Invalid
from apps.rollouts.planning import (
    MOST_STACKS,
    batch_plan,
    refusals_in_words,
    require_operator_anywhere,
)
from apps.rollouts.selectors import batches_counted


class PlanForm(ActionForm):
    slugs = forms.CharField(
        label="Stacks",
        required=False,
        widget=lines(8),
        help_text=f"Up to {MOST_STACKS} names, one on each line.",
    )
    reason = Comment(placeholder="Shown to the approvers")


@require_safe
def index(request: ConsoleRequest) -> HttpResponse:
    pager = paged(batches_counted(request.access), request.GET)
    context = {
        "pager": pager,
        "rows": [(batch, state_style(batch)) for batch in pager.page],
        "may_plan": request.access.can_anywhere(Role.OPERATOR),
    }
    return render(request, "rollouts/list.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def new(request: ConsoleRequest) -> HttpResponse:
    """Ticked stacks are planned at once. The form shows only if none could be."""
    require_operator_anywhere(request.access)
    if request.method != "POST":
        return form_page(request, "rollouts/new.html", PlanForm())
    slugs = selected_slugs(request)
    form = PlanForm({"slugs": "\n".join(slugs), "reason": request.POST.get("reason", "")})
    if form.is_valid():
        try:
            reason = form.cleaned_data["reason"]
            batch, refused = batch_plan(actor=request.access.actor, slugs=slugs, reason=reason)
        except Invalid as refusal:
            form.refuse(refusal)
        else:
            if refused:
                left_out = f"Left out {len(refused)} of {len(slugs)} stacks."
                messages.warning(request, f"{left_out} {refusals_in_words(refused)}")
            return redirect("batch-page", batch.pk)
    return form_page(request, "rollouts/new.html", form)
