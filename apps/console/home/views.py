"""What waits for me, and what waits for anyone."""

from collections.abc import Iterable

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.accounts.models import Role, User
from apps.accounts.openings import people_behind
from apps.approvals.again.equal import repeats_marked
from apps.approvals.batches import batches_of
from apps.approvals.confirming import unconfirmed_users, why_not_confirm
from apps.approvals.due import Recount, recount_visible
from apps.approvals.emergencies import emergencies_open
from apps.approvals.selectors import count_to_approve, runs_to_apply, runs_to_approve
from apps.console.home.setbacks import is_setback
from apps.console.runs.rows import RUN_COLUMNS, for_table, run_rows
from apps.console.shared.paging import paged
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import columns_as_csv, wants_csv
from apps.discussions.reviews import asker_of
from apps.policies.freezes import freezes_visible, windows_of
from apps.repairs.services import stacks_needing_repair
from apps.rollouts.selectors import UNBATCHED, batches_waiting
from apps.runs import lifecycle
from apps.runs.models import Run
from apps.runs.selectors import runs_visible
from apps.stacks.models import Environment, Repository
from apps.stacks.permissions import Access

_MOST_EMERGENCIES = 50
_ASKED_FIRST = F("asked_by").asc(nulls_last=True)

SHOWN = 10


@require_safe
def home(request: ConsoleRequest) -> HttpResponse:
    access = request.access
    if not access.stacks().exists():
        return _first_steps(request)
    active_stacks = access.stacks().filter(archived_at=None).select_related("environment")
    recount = _recount(request)
    lists = home_lists(access, recount)
    listed = Run.objects.filter(pk__in=set().union(*lists.values()))
    listed = for_table(listed.select_related("stack__environment"))
    rows = _rows(listed.annotate(asked_by=asker_of(access)), recount)
    context = {
        "to_recover": list(stacks_needing_repair(active_stacks)),
        **{name: [rows[pk] for pk in ids] for name, ids in lists.items()},
        "to_confirm": _accounts_to_confirm(access),
        "shown": SHOWN,
    }
    return render(request, "home/home.html", context)


@require_safe
def approvals(request: ConsoleRequest) -> HttpResponseBase:
    access = request.access
    recount = _recount(request)
    waiting = runs_visible(access).filter(pk__in=recount.quorums)
    if wants_csv(request):
        due = (When(pk=pk, then=Value(each.status)) for pk, each in recount.due.items())
        waiting = waiting.annotate(due=Case(*due, default="status"))
        return columns_as_csv("waiting-runs", waiting, RUN_COLUMNS | {"status": "due"})
    mine_first = for_table(waiting).annotate(
        is_mine_to_approve=Exists(runs_to_approve(access, recount).filter(pk=OuterRef("pk"))),
        asked_by=asker_of(access),
    )
    pager = paged(mine_first.order_by(_ASKED_FIRST, "-is_mine_to_approve", "pk"), request.GET)
    emergencies = for_table(emergencies_open(runs_visible(access)))[:_MOST_EMERGENCIES]
    context = {
        "pager": pager,
        "rows": _rows(repeats_marked(access, list(pager.page)), recount).values(),
        "emergencies": run_rows(emergencies, recount.quorums),
        "batches": batches_of(access, recount, UNBATCHED, statuses=lifecycle.WAITING),
        "numbered_batches": batches_waiting(access),
        "to_confirm": _accounts_to_confirm(access),
        "freezes": [each for each in windows_of(freezes_visible(access)) if each.has_begun],
    }
    return render(request, "home/approvals.html", context)


def home_lists(access: Access, recount: Recount) -> dict[str, list[int]]:
    """Only the IDs of the runs, so that one query can fetch them all."""
    visible = Run.objects.filter(access.holds(Role.VIEWER, on="stack"))
    to_apply = _first_ids(runs_to_apply(access, recount))
    to_approve = runs_to_approve(access, recount).alias(asked_by=asker_of(access))
    return {
        "emergencies": _first_ids(emergencies_open(visible)),
        "to_approve": _first_ids(to_approve.order_by(_ASKED_FIRST, "-pk")),
        "to_apply": to_apply,
        "mine": _first_ids(_open_or_set_back(visible, access).exclude(pk__in=to_apply)),
        "recent": _first_ids(visible.exclude(kind__in=Run.CHECK_KINDS)),
    }


def _rows(runs: Iterable[Run], recount: Recount) -> dict[int, dict[str, object]]:
    """By run ID. Each run has been annotated with `asked_by`."""
    runs = recount.moved(runs)
    rows = zip(runs, run_rows(runs, recount.quorums), strict=True)
    return {run.pk: row | {"asked_by": vars(run)["asked_by"]} for run, row in rows}


def _recount(request: ConsoleRequest) -> Recount:
    """The count in the navigation has to agree with the lists."""
    recount = recount_visible(request.access)
    request.shell.approvals_waiting = count_to_approve(request.access, recount)
    return recount


def _accounts_to_confirm(access: Access) -> list[User]:
    """Those that this person could confirm."""
    users = list(unconfirmed_users()) if access.can_anywhere(Role.APPROVER) else []
    if not users or any(user.pk == access.actor.user_id for user in users):
        return []
    behind_actor = people_behind(access.actor)
    return [user for user in users if not why_not_confirm(user, behind_actor)]


def _first_steps(request: ConsoleRequest) -> HttpResponse:
    context = {
        "has_environment": Environment.objects.exists(),
        "has_repository": Repository.objects.exists(),
        "has_colleagues": User.objects.filter(is_active=True, is_service=False).count() > 1,
        "has_role": request.access.environments(Role.VIEWER).exists(),
        "may_add_stack": request.access.environments(Role.ADMIN).exists(),
    }
    return render(request, "home/first_steps.html", context)


def _open_or_set_back(runs: QuerySet[Run], access: Access) -> QuerySet[Run]:
    """This person's. One that is due to go stale is still stored as waiting."""
    is_open = Q(status__in=lifecycle.WAITING | lifecycle.WORKING)
    return runs.filter(is_open | is_setback(), requester=access.actor.user_id)


def _first_ids(runs: QuerySet[Run]) -> list[int]:
    return list(runs.values_list("pk", flat=True)[:SHOWN])
