"""A numbered batch's page, and its buttons."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from apps.console.batches.applying import ApplyForm
from apps.console.batches.sheet import Sheet
from apps.console.batches.signing import signing_page
from apps.console.rollouts.board import Board
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Invalid
from apps.rollouts.applying import batch_start, batch_stop, commit_start
from apps.rollouts.models import Batch
from apps.rollouts.planning import batch_plan_again, refusals_in_words
from apps.rollouts.progress import Stage
from apps.rollouts.selectors import batch_get, plans_in
from apps.runs.selectors import run_get


class PollQuery(forms.Form):
    """What the page that polls has in it."""

    since = forms.DateTimeField()
    controls = forms.CharField(required=False)
    # It has a review that someone may be reading, or ticking.
    reviewing = forms.BooleanField(required=False)


@require_http_methods(["GET", "HEAD", "POST"])
def page(request: ConsoleRequest, batch_id: int) -> HttpResponse:
    batch, since = batch_get(request.access, batch_id), timezone.now()

    def context_of(sheet: Sheet) -> dict[str, object]:
        board = Board(request.access, batch)
        # Until someone starts it, its operator should see what they are about to apply.
        shows_review = bool(board.at(Stage.NEEDS_APPROVAL)) or not batch.is_applying
        context = _context(board, since, reviewing=sheet.is_signable)
        return context | {"shows_review": shows_review and sheet.size > 0}

    return signing_page(request, plans_in(request.access, batch), "rollouts/page.html", context_of)


@require_safe
def progress(request: ConsoleRequest, batch_id: int) -> HttpResponse:
    board = Board(request.access, batch_get(request.access, batch_id))
    shown = PollQuery(request.GET)
    if not shown.is_valid():
        return redirect("batch-page", batch_id)
    since, reviewing = shown.cleaned_data["since"], shown.cleaned_data["reviewing"]
    ready_at = (each.run.ready_at for each in board.at(Stage.NEEDS_APPROVAL))
    unseen = sum(moment is not None and moment > since for moment in ready_at)
    if unseen and not (reviewing or board.at(Stage.PLANNING)):
        return HttpResponse(headers={"HX-Redirect": reverse("batch-page", args=[batch_id])})
    context = _context(board, since, reviewing=reviewing) | {
        "unseen": unseen,
        "has_new_controls": shown.cleaned_data["controls"] != " ".join(board.controls),
    }
    return render(request, "rollouts/progress.html", context)


@require_POST
def apply(request: ConsoleRequest, batch_id: int) -> HttpResponse:
    batch = batch_get(request.access, batch_id)
    _start(request, partial(batch_start, batch=batch))
    return redirect("batch-page", batch_id)


@require_POST
def apply_commit(request: ConsoleRequest, run_id: int) -> HttpResponse:
    run = run_get(request.access, run_id)
    batch = _start(request, partial(commit_start, run=run))
    return redirect("batch-page", batch.pk) if batch else redirect("batch", run_id)


@require_POST
def stop(request: ConsoleRequest, batch_id: int) -> HttpResponse:
    with _telling_conflicts(request):
        batch_stop(actor=request.access.actor, batch=batch_get(request.access, batch_id))
    return redirect("batch-page", batch_id)


@require_POST
def plan_again(request: ConsoleRequest, batch_id: int) -> HttpResponse:
    batch = batch_get(request.access, batch_id)
    with _telling_conflicts(request):
        plans, refused = batch_plan_again(actor=request.access.actor, batch=batch)
        if count := len(plans):
            messages.success(request, f"{count} stack{pluralize(count, ' has,s have')} a new plan.")
        if refused:
            messages.warning(request, f"Not planned again. {refusals_in_words(refused)}")
    return redirect("batch-page", batch_id)


def _start(request: ConsoleRequest, start: Callable[..., Batch]) -> Batch | None:
    form = ApplyForm(request.POST)
    # The service words the limits, after it has checked the role.
    at_once = form.cleaned_data["at_once"] if form.is_valid() else 0
    with _telling_conflicts(request):
        keep_going = form.cleaned_data["keep_going"]
        return start(actor=request.access.actor, at_once=at_once, keep_going=keep_going)
    return None


@contextmanager
def _telling_conflicts(request: ConsoleRequest) -> Iterator[None]:
    try:
        yield
    except (Conflict, Invalid) as refusal:
        messages.warning(request, refusal.detail)


def _context(board: Board, since: datetime, *, reviewing: bool) -> dict[str, object]:
    batch = board.batch
    shown = {
        "since": since.isoformat(),
        "controls": " ".join(board.controls),
        "reviewing": "1" if reviewing else "",
    }
    return {
        "batch": batch,
        "board": board,
        "poll_url": reverse("batch-progress", args=[batch.pk], query=shown),
        "apply_form": ApplyForm(initial={"at_once": batch.at_once, "keep_going": batch.keep_going}),
    }
