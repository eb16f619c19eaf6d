"""One stack's pages, and starting a run on it."""

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from apps.accounts.models import Role
from apps.approvals.ordering import plan_request_with_order
from apps.console.operations.panels import recovery_of
from apps.console.runs.rows import RUN_COLUMNS, run_rows
from apps.console.shared.filters import FilterForm
from apps.console.shared.forms import posted
from apps.console.shared.paging import paged
from apps.console.shared.planning_again import options_of
from apps.console.shared.requests import ConsoleRequest
from apps.console.shared.spreadsheet import columns_as_csv, wants_csv
from apps.console.stacks.run_forms import PlanForm, RepairForm
from apps.core.errors import Conflict, Invalid
from apps.doctor.selectors import latest_examination
from apps.drift.selectors import summary_of
from apps.governance.metrics import stack_metrics
from apps.policies.freezes import freeze_now
from apps.promotions.chain import chain_of
from apps.repairs.services import repair_request_as_typed
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.states.locks import lock_of
from apps.states.versions import versions_of

_RECENT_RUNS = 6
_RESOURCE_COLUMNS = {
    "address": "address",
    "mode": "mode",
    "type": "type",
    "id": "provider_id",
    "provider": "provider",
    "status": "status",
}


class RunKindForm(FilterForm):
    """Checks come daily, so they are listed only when asked for."""

    kind = forms.ChoiceField(choices=[("", "All but checks"), *Run.Kind.choices, ("all", "All")])

    def matches(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        if not self.is_valid():
            return runs.none()
        if not (kind := self.cleaned_data["kind"]):
            return runs.exclude(kind__in=Run.CHECK_KINDS)
        return runs if kind == "all" else runs.filter(kind=kind)


class SearchForm(FilterForm):
    q = forms.CharField(max_length=1000)


@require_safe
def overview(request: ConsoleRequest, slug: str) -> HttpResponse:
    return _overview(request, request.access.stack(slug), RepairForm())


@require_safe
def runs(request: ConsoleRequest, slug: str) -> HttpResponseBase:
    stack, kinds = request.access.stack(slug), RunKindForm(request.GET)
    found = kinds.matches(stack.runs.all())
    if wants_csv(request):
        return columns_as_csv(f"{stack}-runs", found, RUN_COLUMNS)
    pager = paged(found, request.GET, 25)
    context = {"stack": stack, "kinds": kinds, "pager": pager, "rows": run_rows(pager.page, None)}
    return render(request, "stacks/runs.html", context)


@require_safe
def resources(request: ConsoleRequest, slug: str) -> HttpResponseBase:
    stack, search = request.access.stack(slug), SearchForm(request.GET)
    found = stack.resources.none()
    if search.is_valid():
        text = search.cleaned_data["q"]
        found = stack.resources.filter(Q(address__icontains=text) | Q(provider_id__icontains=text))
    if wants_csv(request):
        return columns_as_csv(f"{stack}-resources", found, _RESOURCE_COLUMNS)
    context = {"stack": stack, "search": search, "pager": paged(found, request.GET, 100)}
    return render(request, "stacks/resources.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
def plan(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack = request.access.stack(slug, Role.OPERATOR)
    like = request.GET.get("like", "")[:18]
    # Uploaded code is not kept, so the same options would plan other code.
    runs = stack.runs.filter(is_uploaded=False)
    earlier = runs.filter(pk=like).first() if like.isascii() and like.isdecimal() else None
    form = PlanForm(posted(request), initial=options_of(earlier) if earlier else None)
    status = Invalid.status if form.errors else 200
    if form.is_valid():
        try:
            actor = request.access.actor
            run = plan_request_with_order(actor=actor, stack=stack, **form.cleaned_data)
            return redirect("run", run.pk)
        except (Invalid, Conflict) as refusal:
            form.refuse(refusal)
            status = refusal.status
    return render(request, "stacks/plan.html", {"stack": stack, "form": form}, status=status)


@require_POST
def repair(request: ConsoleRequest, slug: str) -> HttpResponse:
    stack, form = request.access.stack(slug), RepairForm(request.POST)
    request.access.require(Role.OPERATOR, stack)
    status = Invalid.status
    if form.is_valid():
        try:
            run = repair_request_as_typed(
                actor=request.access.actor, stack=stack, **form.cleaned_data
            )
            return redirect("run", run.pk)
        except (Invalid, Conflict) as refusal:
            form.refuse(refusal)
            status = refusal.status
    return _overview(request, stack, form, status)


def _overview(
    request: ConsoleRequest, stack: Stack, repair_form: RepairForm, status: int = 200
) -> HttpResponse:
    addressed = stack.runs.filter(is_uploaded=False).exclude(state_address="")
    addresses = addressed.values_list("state_address", flat=True)
    version = versions_of(stack).first()
    may_plan = not stack.archived_at and request.access.can(Role.OPERATOR, stack)
    context = {
        "stack": stack,
        "is_to_set_up": may_plan and version is None,
        "metrics": stack_metrics(stack),
        "runs": run_rows(stack.runs.exclude(kind__in=Run.CHECK_KINDS)[:_RECENT_RUNS], None),
        "examination": latest_examination(stack),
        "state_address": addresses.first(),
        "version": version,
        "drift": summary_of(stack),
        "lock": lock_of(stack),
        **_neighbours(request.access, stack),
        "chain": chain_of(request.access, stack),
        "freeze": freeze_now(stack),
        **recovery_of(stack),
        "repair_form": repair_form,
    }
    return render(request, "stacks/overview.html", context, status=status)


def _neighbours(access: Access, stack: Stack) -> dict[str, object]:
    """Of an upstream that is hidden from the viewer, only that there is one."""
    links = Stack.upstreams.through.objects.filter(Q(from_stack=stack) | Q(to_stack=stack))
    pairs = list(links.values_list("from_stack", "to_stack"))
    linked = access.stacks().filter(pk__in={pk for pair in pairs for pk in pair})
    upstreams = [other for other in linked if (stack.pk, other.pk) in pairs]
    return {
        "upstreams": upstreams,
        "hidden_upstreams": sum(reader == stack.pk for reader, _ in pairs) - len(upstreams),
        "downstreams": [other for other in linked if (other.pk, stack.pk) in pairs],
    }
