"""The stacks that a change passes through before and after one stack, and where each stands."""

from dataclasses import dataclass
from functools import cache

from django.db.models import OuterRef, Subquery

from apps.accounts.models import Role
from apps.approvals.due import recount_of
from apps.promotions.history import history_of
from apps.promotions.standing import Standing, standing_of
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.promotion import first_stack_shown
from apps.verification.selectors import verdicts_of


@dataclass(frozen=True)
class Link:
    stack: Stack
    promoted_from: str | None
    applied: Run | None
    verdict: str | None
    # Its latest plan, unless that is the one applied.
    plan: Run | None
    standing: Standing | None


def chain_of(access: Access, stack: Stack) -> list[Link]:
    """Each comes after the one that it is promoted from. Empty for a stack that is in no chain.

    It is not followed through a stack that this person cannot see.
    """
    stacks = [*_before(access, stack), stack, *_after(access, stack)]
    if len(stacks) == 1 and not stack.promoted_from_id:
        return []
    plans = Run.objects.filter(stack=OuterRef("pk"), kind=Run.Kind.PLAN).values("pk")
    applies = plans.filter(status=Status.APPLIED).exclude(mode=Run.Mode.REFRESH_ONLY)
    rows = Stack.objects.filter(pk__in=[each.pk for each in stacks])
    found = rows.values_list("pk", Subquery(applies[:1]), Subquery(plans[:1]))
    latest = {pk: (applied, plan) for pk, applied, plan in found}
    runs = Run.objects.select_related(
        "stack__environment", "stack__promoted_from", "promotion_record"
    ).in_bulk([pk for pair in latest.values() for pk in pair if pk])
    recount_of(runs.values())
    verdicts, history = verdicts_of(runs.values()), cache(history_of)

    def link(each: Stack) -> Link:
        applied_id, plan_id = latest[each.pk]
        plan = runs.get(plan_id) if plan_id != applied_id else None
        is_open = plan and (plan.is_waiting or plan.status == Status.BLOCKED)
        return Link(
            stack=each,
            promoted_from=first_stack_shown(access, each),
            applied=runs.get(applied_id),
            verdict=verdicts.get(applied_id),
            plan=plan,
            standing=standing_of(access, plan, history) if plan and is_open else None,
        )

    return list(map(link, stacks))


def _before(access: Access, stack: Stack) -> list[Stack]:
    first = stack.promoted_from
    return [*_before(access, first), first] if first and access.can(Role.VIEWER, first) else []


def _after(access: Access, stack: Stack) -> list[Stack]:
    visible = access.stacks().select_related("environment", "promoted_from")
    found: list[Stack] = []
    following = [stack]
    while following := list(visible.filter(promoted_from__in=following)):
        found += following
    return found
