"""What some plans rest on, as it is now. Asking about many costs few more queries than one."""

from collections.abc import Collection
from functools import cache

from django.utils.functional import cached_property

from apps.approvals.fingerprints import fingerprints_of, outputs_of
from apps.plans.manifest import StateRevision
from apps.policies.policy import environment_policy
from apps.runs.models import Run
from apps.stacks.effective import EffectiveVariables, Offers
from apps.stacks.models import Stack
from apps.stacks.selectors import tag_names
from apps.states.versions import held_versions


class Present:
    """Each part is read once, when it is first needed. So make it after taking the locks."""

    def __init__(self, runs: Collection[Run]) -> None:
        self._runs = runs
        self._stacks = {run.stack for run in runs}
        self._environment_policy = cache(environment_policy)
        self._outputs_of = cache(outputs_of)

    def newer_plan(self, run: Run) -> Run | None:
        latest = self._latest_plans.get(run.stack_id)
        return latest if latest and latest.pk > run.pk else None

    def fingerprints(self, stack: Stack) -> dict[str, str]:
        variables = EffectiveVariables(self._offers.to(stack, self._tags.get(stack.pk, ())))
        policy = self._environment_policy(stack.environment).for_stack(stack)
        return fingerprints_of(stack, variables.in_force, policy, self._outputs_of)

    def state(self, stack: Stack) -> StateRevision:
        return self._states.get(stack.pk, StateRevision())

    @cached_property
    def _latest_plans(self) -> dict[int, Run]:
        ready = Run.objects.filter(kind=Run.Kind.PLAN, ready_at__isnull=False)
        later = ready.filter(stack__in=self._stacks, pk__gt=min(run.pk for run in self._runs))
        return {plan.stack_id: plan for plan in later.only("stack").order_by("pk")}

    @cached_property
    def _offers(self) -> Offers:
        return Offers(self._stacks)

    @cached_property
    def _tags(self) -> dict[int, list[str]]:
        return tag_names([each.pk for each in self._stacks]) if self._offers.depends_on_tags else {}

    @cached_property
    def _states(self) -> dict[int, StateRevision]:
        held = held_versions(self._stacks).values_list("stack", "lineage", "serial")
        return {stack_id: StateRevision(lineage, serial) for stack_id, lineage, serial in held}
