"""What waits for me, and what waits for anyone."""

from datetime import timedelta

from django.db.models import Exists, Func, OuterRef, Q, QuerySet, Subquery
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from apps.accounts.models import Role, User
from apps.approvals.emergencies import emergencies_open
from apps.approvals.models import Decision
from apps.approvals.selectors import runs_to_apply, runs_to_approve
from apps.console.pages import exports
from apps.console.pages.paging import paged
from apps.console.pages.run_rows import for_table
from apps.console.requests import ConsoleRequest
from apps.policies.freezes import freezes_visible, windows_of
from apps.repairs.services import stacks_needing_repair
from apps.runs import lifecycle
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.models import Environment, Repository
from apps.stacks.permissions import Access

_SHOWN = 10
_RECENTLY = timedelta(days=3)
_SETBACKS = (Status.FAILED, Status.INTERRUPTED, Status.BLOCKED, Status.REJECTED)


@require_safe
def home(request: ConsoleRequest) -> HttpResponse:
    access = request.access
    if not access.stacks().exists():
        return _first_steps(request)
    to_apply = _with_approvals(runs_to_apply(access))[:_SHOWN]
    active_stacks = access.stacks().filter(archived_at=None).select_related("environment")
    context = {
        "to_recover": stacks_needing_repair(active_stacks),
        "emergencies": for_table(emergencies_open(runs_visible(access)))[:_SHOWN],
        "to_approve": _with_approvals(runs_to_approve(access))[:_SHOWN],
        "to_apply": to_apply,
        "mine": _with_approvals(_my_open_runs(access).exclude(pk__in=[run.pk for run in to_apply]))[
            :_SHOWN
        ],
        "recent": for_table(runs_visible(access).exclude(kind__in=Run.CHECK_KINDS))[:_SHOWN],
        "shown": _SHOWN,
    }
    return render(request, "console/home.html", context)


@require_safe
def approvals(request: ConsoleRequest) -> HttpResponseBase:
    access = request.access
    waiting = runs_visible(access).filter(status__in=lifecycle.WAITING)
    if exports.wants_csv(request):
        return exports.columns_as_csv("waiting-runs", waiting, exports.RUNS)
    mine_first = _with_approvals(waiting).annotate(
        is_mine_to_approve=Exists(runs_to_approve(access).filter(pk=OuterRef("pk")))
    )
    pager = paged(mine_first.order_by("-is_mine_to_approve", "pk"), request.GET)
    context = {
        "pager": pager,
        "emergencies": for_table(emergencies_open(runs_visible(access))),
        "freezes": [each for each in windows_of(freezes_visible(access)) if each.has_begun],
    }
    return render(request, "console/approvals.html", context)


def _first_steps(request: ConsoleRequest) -> HttpResponse:
    context = {
        "has_environment": Environment.objects.exists(),
        "has_repository": Repository.objects.exists(),
        "has_colleagues": User.objects.filter(is_active=True, is_service=False).count() > 1,
        "may_add_stack": request.access.environments(Role.ADMIN).exists(),
    }
    return render(request, "console/first_steps.html", context)


def _my_open_runs(access: Access) -> QuerySet[Run]:
    """In flight, or gone wrong lately and not tried again."""
    later = Run.objects.filter(stack=OuterRef("stack"), pk__gt=OuterRef("pk"))
    retried = later.filter(~Q(kind__in=Run.CHECK_KINDS) | Q(kind=OuterRef("kind")))
    setback = Q(~Exists(retried), status__in=_SETBACKS, ended_at__gt=timezone.now() - _RECENTLY)
    mine = runs_visible(access).filter(requester=access.actor.user_id)
    return mine.filter(~Q(status__in=lifecycle.ENDED) | setback)


def _with_approvals(runs: QuerySet[Run]) -> QuerySet[Run]:
    standing = Decision.objects.filter(run=OuterRef("pk"), approves=True, withdrawn_at=None)
    return for_table(runs).annotate(
        approvals=Subquery(standing.order_by().values(n=Func("pk", function="COUNT")))
    )
