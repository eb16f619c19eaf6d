from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe
from django_htmx.http import trigger_client_event

from apps.console.discussion.thread import MOST_SHOWN, Discussion, posts_of
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.core.errors import Conflict, Invalid
from apps.core.text import storable
from apps.discussions.comments import comment_add, comment_remove
from apps.discussions.guessing import TooManyComments
from apps.discussions.reviews import could_approve, review_request
from apps.discussions.threads import comments_of
from apps.runs.models import Run
from apps.runs.selectors import run_get
from iacportal.tf.masking.scrubber import HIDDEN


@require_http_methods(["GET", "HEAD", "POST"])
def comments(request: ConsoleRequest, run_id: int) -> HttpResponse:
    """The whole thread on a page of its own, which also serves a browser without scripts."""
    run = run_get(request.access, run_id)
    if request.method != "POST":
        return _page(request, run, {"address": storable(request.GET.get("address", ""))})
    text, address = request.POST.get("text", ""), request.POST.get("address", "")
    try:
        comment = comment_add(actor=request.access.actor, run=run, text=text, address=address)
    except (Invalid, TooManyComments) as refusal:
        if request.htmx:  # It takes any other status for an outage.
            return render(request, "discussion/answer.html", {"refusal": refusal.detail})
        draft = {"text": storable(text), "address": storable(address), "refusal": refusal.detail}
        return _page(request, run, draft, refusal.status)
    if not request.htmx:
        return redirect(f"{reverse('run', args=[run.pk])}#comment-{comment.pk}")
    was_masked = comment.text.count(HIDDEN) > text.count(HIDDEN)
    discussion = Discussion(run, request.access)
    context = {"run": run, "discussion": discussion, "sent": comment, "was_masked": was_masked}
    return trigger_client_event(render(request, "discussion/answer.html", context), "comment-sent")


@require_safe
def live(request: ConsoleRequest, run_id: int) -> HttpResponse:
    run = run_get(request.access, run_id)
    discussion = Discussion(run, request.access)
    if request.GET.get("seen") == str(discussion.checksum):
        return HttpResponse(status=204)
    return render(request, "discussion/update.html", {"run": run, "discussion": discussion})


@require_POST
def remove(request: ConsoleRequest, run_id: int, comment_id: int) -> HttpResponse:
    run = run_get(request.access, run_id)
    comment_remove(actor=request.access.actor, run=run, comment_id=comment_id)
    return redirect(f"{reverse('run', args=[run.pk])}#comment-{comment_id}")


@require_POST
def ask(request: ConsoleRequest, run_id: int) -> HttpResponse:
    run, chosen = run_get(request.access, run_id), request.POST.getlist("approvers")
    try:
        review_request(actor=request.access.actor, run=run, approvers=chosen)
    except Conflict as refusal:
        messages.error(request, refusal.detail)
    except Invalid as refusal:
        context = {
            "run": run,
            "discussion": Discussion(run, request.access),
            "people": [user.username for user in could_approve(run)],
            "chosen": chosen,
            "refusal": storable(refusal.detail),
        }
        return render(request, "discussion/ask_page.html", context, status=refusal.status)
    return redirect("run", run.pk)


def _page(
    request: ConsoleRequest, run: Run, draft: dict[str, str], status: int = 200
) -> HttpResponse:
    pager = paged(comments_of(run), request.GET, MOST_SHOWN)
    posts = posts_of(request.access, run, pager.page)
    context = {"run": run, "pager": pager, "posts": posts, "draft": draft}
    return render(request, "discussion/page.html", context, status=status)
