"""What waits for me, and what waits for anyone."""

from django.db.models import Case, Exists, OuterRef, Value, When
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.accounts.models import Role, User
from apps.approvals.due import recount_visible
from apps.approvals.emergencies import emergencies_open
from apps.approvals.selectors import runs_to_approve
from apps.console.home.lists import SHOWN, home_lists
from apps.console.runs.rows import for_table, run_rows
from apps.console.shared import exports
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.policies.freezes import freezes_visible, windows_of
from apps.repairs.services import stacks_needing_repair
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
    recount = recount_visible(access)
    lists = home_lists(access, recount)
    listed = Run.objects.filter(pk__in=set().union(*lists.values()))
    runs = recount.moved(for_table(listed.select_related("stack__environment")))
    rows = dict(zip((run.pk for run in runs), run_rows(runs, recount.quorums), strict=True))
    context = {
        "to_recover": list(stacks_needing_repair(active_stacks)),
        **{name: [rows[pk] for pk in ids] for name, ids in lists.items()},
        "shown": SHOWN,
    }
    return render(request, "home/home.html", context)


@require_safe
def approvals(request: ConsoleRequest) -> HttpResponseBase:
    access = request.access
    recount = recount_visible(access)
    waiting = runs_visible(access).filter(pk__in=recount.quorums)
    if exports.wants_csv(request):
        due = (When(pk=pk, then=Value(each.status)) for pk, each in recount.due.items())
        waiting = waiting.annotate(due=Case(*due, default="status"))
        return exports.columns_as_csv("waiting-runs", waiting, exports.RUNS | {"status": "due"})
    mine_first = for_table(waiting).annotate(
        is_mine_to_approve=Exists(runs_to_approve(access, recount).filter(pk=OuterRef("pk")))
    )
    pager = paged(mine_first.order_by("-is_mine_to_approve", "pk"), request.GET)
    emergencies = for_table(emergencies_open(runs_visible(access)))[:_MOST_EMERGENCIES]
    context = {
        "pager": pager,
        "rows": run_rows(recount.moved(pager.page), recount.quorums),
        "emergencies": run_rows(emergencies, recount.quorums),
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
