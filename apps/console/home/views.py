"""What waits for me, and what waits for anyone."""

from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.accounts.models import Role, User
from apps.approvals.emergencies import emergencies_open
from apps.approvals.recounting import visible_runs_recount
from apps.approvals.selectors import runs_to_approve
from apps.console.home.lists import SHOWN, home_lists
from apps.console.runs.rows import for_table
from apps.console.shared import exports
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.policies.freezes import freezes_visible, windows_of
from apps.repairs.services import stacks_needing_repair
from apps.runs import lifecycle
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.models import Environment, Repository

_MOST_EMERGENCIES = 50


@require_safe
def home(request: ConsoleRequest) -> HttpResponse:
    access = request.access
    if not access.stacks().exists():
        return _first_steps(request)
    active_stacks = access.stacks().filter(archived_at=None).select_related("environment")
    quorums = visible_runs_recount(access)
    lists = home_lists(access)
    listed = Run.objects.filter(pk__in=set().union(*lists.values()))
    runs = for_table(listed.select_related("stack__environment")).in_bulk()
    context = {
        "to_recover": stacks_needing_repair(active_stacks),
        **{name: [runs[pk] for pk in ids] for name, ids in lists.items()},
        "quorums": quorums,
        "shown": SHOWN,
    }
    return render(request, "home/home.html", context)


@require_safe
def approvals(request: ConsoleRequest) -> HttpResponseBase:
    access = request.access
    quorums = visible_runs_recount(access)
    waiting = runs_visible(access).filter(status__in=lifecycle.WAITING)
    if exports.wants_csv(request):
        return exports.columns_as_csv("waiting-runs", waiting, exports.RUNS)
    mine_first = for_table(waiting).annotate(
        is_mine_to_approve=Exists(runs_to_approve(access).filter(pk=OuterRef("pk")))
    )
    pager = paged(mine_first.order_by("-is_mine_to_approve", "pk"), request.GET)
    context = {
        "pager": pager,
        "quorums": quorums,
        "emergencies": for_table(emergencies_open(runs_visible(access)))[:_MOST_EMERGENCIES],
        "freezes": [each for each in windows_of(freezes_visible(access)) if each.has_begun],
    }
    return render(request, "home/approvals.html", context)


def _first_steps(request: ConsoleRequest) -> HttpResponse:
    context = {
        "has_environment": Environment.objects.exists(),
        "has_repository": Repository.objects.exists(),
        "has_colleagues": User.objects.filter(is_active=True, is_service=False).count() > 1,
        "has_role": request.access.environments(Role.VIEWER).exists(),
        "may_add_stack": request.access.environments(Role.ADMIN).exists(),
    }
    return render(request, "home/first_steps.html", context)
