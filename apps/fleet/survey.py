"""What the doctor and the latest plans have recorded of many stacks."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
from django.db.models import OuterRef, QuerySet, Subquery

from apps.doctor.models import Health
from apps.plans.manifest import Manifest
from apps.plans.models import SealedPlan
from apps.runs.models import Run
from apps.stacks.models import Stack
from iacportal.tf.doctor.report import REPORT_FORMAT, Inventory

SCOPE_LOOKUPS = {
    "environment": "environment__slug",
    "team": "owner_team__name",
    "tag": "tags__name",
}


@dataclass(frozen=True)
class Examined:
    health: Health
    inventory: Inventory

    @property
    def at(self) -> datetime:
        return self.health.checked_at

    @property
    def read_the_code(self) -> bool:
        return bool(self.inventory.config_files)

    @property
    def read_every_module(self) -> bool:
        return all(module.is_read for module in self.inventory.modules)

    def status_of(self, check: str) -> str:
        return str(self.health.checks.get(check, "skipped"))


def stacks_within(stacks: QuerySet[Stack], **scope: str) -> QuerySet[Stack]:
    """By `environment`, `team` and `tag`. An empty one narrows nothing."""
    return stacks.filter(**{SCOPE_LOOKUPS[name]: value for name, value in scope.items() if value})


def listed(stacks: QuerySet[Stack]) -> list[Stack]:
    return list(stacks.select_related("environment", "owner_team"))


def examinations_of(stacks: QuerySet[Stack]) -> dict[int, Examined]:
    return {
        health.stack_id: Examined(health, msgspec.convert(health.inventory, Inventory))
        for health in Health.objects.filter(stack__in=stacks, format=REPORT_FORMAT)
    }


def latest_plans_of(stacks: QuerySet[Stack]) -> dict[int, Manifest]:
    sealed = Run.objects.filter(stack=OuterRef("pk"), kind=Run.Kind.PLAN, sealed_plan__isnull=False)
    latest = stacks.order_by().values(run=Subquery(sealed.values("pk")[:1]))
    rows = SealedPlan.objects.filter(run__in=latest).values_list("run__stack", "manifest_json")
    return {stack_id: msgspec.json.decode(text, type=Manifest) for stack_id, text in rows}
