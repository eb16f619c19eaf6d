import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django import forms
from django.http import HttpResponse, QueryDict, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.functional import SimpleLazyObject
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HTMX_STOP_POLLING

from apps.approvals import ordering
from apps.approvals import services as approvals
from apps.approvals.due import Recount
from apps.approvals.emergencies import emergency_review
from apps.approvals.selectors import count_to_approve
from apps.console.discussion.thread import Discussion
from apps.console.review.diff import Diff
from apps.console.runs.activity import log_tail
from apps.console.runs.later import NotBefore
from apps.console.runs.live import Seen
from apps.console.runs.pace import QUICKEST_MS, SLOWEST_MS, Pace
from apps.console.runs.panel import RunPanel
from apps.console.shared.action_forms import ActionForm, Comment
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Forbidden, Invalid
from apps.runs import services as runs
from apps.runs.logs import log_text
from apps.runs.selectors import run_get, working_run

_pace = Pace()


class DecisionForm(ActionForm):
    reason = Comment(placeholder="Kept with your decision")
    note = Comment(
        label="Was it needed, and is anything left to do?", placeholder="Kept with the run"
    )
    acknowledge = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    apply_when_approved = forms.BooleanField(required=False)
    not_before = NotBefore()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        # When the page moves on by itself, htmx carries this element over, text and all.
        self.fields["reason"].widget.attrs["hx-preserve"] = True
        # Left empty, the form for a time would order something else.
        self.fields["not_before"].required = "timed" in self.data


@require_safe
def page(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _page(request, run_id, DecisionForm())


@require_safe
def live(request: ConsoleRequest, run_id: int) -> HttpResponse:
    # The run is read before its log, so that the last answer to a poll has the last line.
    run = working_run(request.access, run_id)
    panel = RunPanel(run, request.access) if run else _panel(request, run_id)
    had = Seen.parse(dict(request.GET.items()))
    is_live = panel.is_live
    tail = log_tail(panel.run, after=had.log)
    seen = Seen.now(panel, tail.last_id)
    # Booked before a 204 too, since that page will also ask again.
    poll_ms = SLOWEST_MS if panel.run.is_waiting else _pace.book_turn(now=time.monotonic())
    if is_live and seen == had:
        return HttpResponse(status=204)
    context = {
        "run": panel.run,
        "panel": panel,
        "discussion": Discussion(panel.run, request.access),
        # Most answers show neither.
        "diff": SimpleLazyObject(lambda: Diff(panel.run, QueryDict())),
        "form": SimpleLazyObject(DecisionForm),
        "log": tail,
        "seen": seen,
        "had": had,
        "poll_ms": poll_ms,
    }
    status = 200 if is_live else HTMX_STOP_POLLING
    return render(request, "runs/update.html", context, status=status)


@require_safe
def log(request: ConsoleRequest, run_id: int) -> StreamingHttpResponse:
    text = log_text(run_get(request.access, run_id))
    return StreamingHttpResponse(text, content_type="text/plain; charset=utf-8")


@require_POST
def approve(request: ConsoleRequest, run_id: int) -> HttpResponse:
    service = partial(approvals.run_approve, digest=request.POST.get("digest", ""))
    return _act(request, run_id, service, "acknowledge", "reason")


@require_POST
def reject(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _act(request, run_id, approvals.run_reject, "reason")


@require_POST
def withdraw(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _act(request, run_id, approvals.approval_withdraw)


@require_POST
def apply(request: ConsoleRequest, run_id: int) -> HttpResponse:
    service = partial(approvals.apply_request, digest=request.POST.get("digest", ""))
    return _act(request, run_id, service)


@require_POST
def order(request: ConsoleRequest, run_id: int) -> HttpResponse:
    service = partial(ordering.apply_order, digest=request.POST.get("digest", ""))
    return _act(request, run_id, service, "apply_when_approved", "not_before")


@require_POST
def cancel_order(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _act(request, run_id, ordering.order_cancel)


@require_POST
def cancel(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _act(request, run_id, runs.run_cancel)


@require_POST
def discard(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _act(request, run_id, runs.run_discard)


@require_POST
def kill(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _act(request, run_id, runs.run_kill)


@require_POST
def review_emergency(request: ConsoleRequest, run_id: int) -> HttpResponse:
    return _act(request, run_id, emergency_review, "note")


def _act(
    request: ConsoleRequest, run_id: int, service: Callable[..., object], *fields: str
) -> HttpResponse:
    """Call a service with these fields of the form. A refusal shows the run as it is now."""
    run, form = run_get(request.access, run_id), DecisionForm(request.POST)
    if not form.is_valid():
        return _page(request, run_id, form, Invalid.status)
    try:
        typed = {name: form.cleaned_data[name] for name in fields}
        service(actor=request.access.actor, run=run, **typed)
    except (Conflict, Forbidden, Invalid) as refusal:
        form.refuse(refusal)
        return _page(request, run_id, form, refusal.status)
    return redirect("run", run_id)


def _panel(request: ConsoleRequest, run_id: int) -> RunPanel:
    panel = RunPanel.of(request.access, run_id)
    if panel.due:
        recount = Recount(due={run_id: panel.due})
        request.shell.approvals_waiting = count_to_approve(request.access, recount)
    return panel


def _page(
    request: ConsoleRequest, run_id: int, form: DecisionForm, status: int = 200
) -> HttpResponse:
    panel = _panel(request, run_id)
    # The jobs too are read before the log: they decide whether the page asks for more.
    is_live = panel.is_live
    tail = log_tail(panel.run)
    context = {
        "run": panel.run,
        "panel": panel,
        "diff": Diff(panel.run, request.GET),
        "discussion": Discussion(panel.run, request.access),
        "form": form,
        "log": tail,
        "seen": Seen.now(panel, tail.last_id) if is_live else None,
        "poll_ms": SLOWEST_MS if panel.run.is_waiting else QUICKEST_MS,
    }
    return render(request, "runs/page.html", context, status=status)
