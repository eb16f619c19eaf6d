from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_http_methods

from apps.approvals.batches import Outcome, batch_approve, joint_review, plans_of_commit
from apps.console.batches.sheet import Sheet, SigningForm
from apps.console.runs.rows import run_rows
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Invalid
from apps.runs.models import Run
from apps.runs.selectors import run_get


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: ConsoleRequest, run_id: int) -> HttpResponse:
    run = run_get(request.access, run_id)
    if request.method != "POST":
        return _page(request, run, SigningForm(), [], 200)
    form = SigningForm(request.POST)
    if not form.is_valid():
        return _page(request, run, form, [], Invalid.status)
    try:
        outcomes = batch_approve(
            access=request.access,
            plans=plans_of_commit(request.access, run),
            signatures=form.signed,
            reason=form.cleaned_data["reason"],
        )
    except Invalid as refusal:
        form.refuse(refusal)
        return _page(request, run, form, [], refusal.status)
    refused = [each for each in outcomes if each.refusal]
    if approved := len(outcomes) - len(refused):
        messages.success(request, f"You approved {approved} plan{pluralize(approved)}.")
    if refused:
        return _page(request, run, form, refused, Conflict.status)
    return redirect("batch", run_id)


def _page(
    request: ConsoleRequest, run: Run, form: SigningForm, refused: list[Outcome], status: int
) -> HttpResponse:
    sheet = Sheet(joint_review(request.access, plans_of_commit(request.access, run)), request.POST)
    others = run_rows(sheet.batch.not_waiting, None)
    context = {"anchor": run, "sheet": sheet, "others": others, "form": form, "refused": refused}
    return render(request, "batches/page.html", context, status=status)
