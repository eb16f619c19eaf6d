"""The grouped review on any batch's page, and what becomes of the form that signs it."""

from collections.abc import Callable

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from apps.approvals.batches import Outcome, batch_approve, joint_review
from apps.console.batches.sheet import Sheet, SigningForm
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Invalid
from apps.runs.models import Run


def signing_page(
    request: ConsoleRequest,
    plans: QuerySet[Run],
    template: str,
    context_of: Callable[[Sheet], dict[str, object]],
) -> HttpResponse:
    form, refused = SigningForm(request.POST if request.method == "POST" else None), []
    if form.is_valid():
        try:
            refused = _sign(request, plans, form)
        except Invalid as refusal:
            form.refuse(refusal)
        if not (refused or form.errors):
            return redirect(request.path)
    sheet = Sheet(joint_review(request.access, plans), request.POST)
    context = {"sheet": sheet, "form": form, "refused": refused, **context_of(sheet)}
    status = Invalid.status if form.errors else Conflict.status if refused else 200
    return render(request, template, context, status=status)


def _sign(request: ConsoleRequest, plans: QuerySet[Run], form: SigningForm) -> list[Outcome]:
    """Returns those that were refused."""
    outcomes = batch_approve(
        access=request.access,
        plans=plans,
        signatures=form.signed,
        reason=form.cleaned_data["reason"],
    )
    refused = [each for each in outcomes if each.refusal]
    if approved := len(outcomes) - len(refused):
        messages.success(request, f"You approved {approved} plan{pluralize(approved)}.")
    return refused
