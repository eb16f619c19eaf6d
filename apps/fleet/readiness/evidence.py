"""All that readiness rests on, read for any number of stacks in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.approvals.emergencies import emergencies_open
from apps.drift.models import CheckSchedule, Watch
from apps.drills.selectors import with_last_drill
from apps.fleet.readiness.credential_signs import Sign, signs_of
from apps.fleet.readiness.verdicts import Judgement, day, unknown
from apps.fleet.survey import Examined, examinations_of, listed
from apps.inventory.models import Inventory, Resource
from apps.policies.models import Exemption, RegoSet, RuleSetting
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.states.history import outside_writes
from apps.states.models import StateVersion
from iacportal.tf.policy.risk.knowledge import data_store_kind

EXAMINED_WITHIN = timedelta(days=7)
OUTSIDE_WRITES_WITHIN = timedelta(days=90)
DRIFT_CHECKED_WITHIN = timedelta(days=8)  # Weekly, with a day to spare.
DRILLED_WITHIN = timedelta(days=90)


T = TypeVar("T")

_EXAMINE = "Run the doctor from the Health tab."


@dataclass(frozen=True)
class Evidence:
    stack: Stack
    now: datetime
    last_examination: Examined | None
    credentials: list[Sign]
    rule_settings: list[RuleSetting]
    rego_sets: list[str]
    exemptions: list[Exemption]
    unreviewed_emergencies: list[int]
    has_state: bool
    # The serial of each, and when the portal saw it. Newest first.
    outside_writes: list[tuple[int, datetime]]
    has_resource_list: bool
    data_stores: list[str]
    has_drift_schedule: bool
    watch: Watch | None
    drilled_at: datetime | None
    drill_outcome: str

    @property
    def examination(self) -> Examined | None:
        """The last one, if it is recent enough to count."""
        last = self.last_examination
        return last if last and self.now - last.at <= EXAMINED_WITHIN else None

    @property
    def code(self) -> Examined | None:
        """The examination, if it got as far as the code."""
        examined = self.examination
        return examined if examined and examined.read_the_code else None

    @property
    def backend(self) -> Examined | None:
        """The examination, if it got as far as the backend."""
        examined = self.examination
        return examined if examined and examined.health.backend_in_portal is not None else None

    @property
    def state_is_in_portal(self) -> bool:
        return bool(self.backend and self.backend.health.backend_in_portal)


def evidence_on(stacks: QuerySet[Stack]) -> list[Evidence]:
    now = timezone.now()
    examinations, signs = examinations_of(stacks), _grouped(signs_of(stacks))
    rules = _grouped((each.environment_id, each) for each in RuleSetting.objects.all())
    rego_sets = _grouped(RegoSet.objects.values_list("environments", "name"))
    in_force = Exemption.objects.filter(stack__in=stacks, expires_at__gt=now)
    exemptions = _grouped((each.stack_id, each) for each in in_force)
    unreviewed = emergencies_open(Run.objects.filter(stack__in=stacks))
    emergencies = _grouped(unreviewed.values_list("stack", "pk"))
    writes, stores = _outside_writes(stacks, now), _data_stores(stacks)
    inventoried = set(Inventory.objects.filter(stack__in=stacks).values_list("stack", flat=True))
    watches = {watch.stack_id: watch for watch in Watch.objects.filter(stack__in=stacks)}
    schedules = list(CheckSchedule.objects.filter(Q(stack__in=stacks) | Q(stack=None)))
    own = {each.stack_id: not each.is_off for each in schedules}
    defaults = {each.environment_id for each in schedules if not each.is_off}
    has_state = Exists(StateVersion.objects.filter(stack=OuterRef("pk")))
    return [
        Evidence(
            stack=stack,
            now=now,
            last_examination=examinations.get(stack.pk),
            credentials=signs[stack.pk],
            rule_settings=rules[stack.environment_id],
            rego_sets=rego_sets[stack.environment_id],
            exemptions=exemptions[stack.pk],
            unreviewed_emergencies=emergencies[stack.pk],
            has_state=vars(stack)["has_state"],
            outside_writes=writes[stack.pk],
            has_resource_list=stack.pk in inventoried,
            data_stores=stores[stack.pk],
            has_drift_schedule=own.get(stack.pk, stack.environment_id in defaults),
            watch=watches.get(stack.pk),
            drilled_at=vars(stack)["last_drill_at"],
            drill_outcome=vars(stack)["last_drill_outcome"] or "",
        )
        for stack in listed(with_last_drill(stacks).annotate(has_state=has_state))
    ]


def unseen(evidence: Evidence, what: str) -> Judgement:
    """Why the doctor has nothing to say of the stack's `what`."""
    if (last := evidence.last_examination) is None:
        return unknown("The doctor has not examined the stack.", _EXAMINE)
    if evidence.examination is None:
        age = f"is more than {EXAMINED_WITHIN.days} days old"
        return unknown(f"The doctor's last report, of {day(last.at)}, {age}.", _EXAMINE)
    fix = "Deal with the failures on the Health tab, and run the doctor again."
    return unknown(f"On {day(last.at)}, the doctor could not read the stack's {what}.", fix)


def _outside_writes(
    stacks: QuerySet[Stack], now: datetime
) -> dict[int, list[tuple[int, datetime]]]:
    found = outside_writes().filter(stack__in=stacks, created_at__gte=now - OUTSIDE_WRITES_WITHIN)
    rows = found.values_list("stack", "serial", "created_at")
    return _grouped((stack_id, (serial, at)) for stack_id, serial, at in rows)


def _data_stores(stacks: QuerySet[Stack]) -> dict[int, list[str]]:
    managed = Resource.objects.filter(stack__in=stacks, mode="managed")
    types = managed.order_by().values_list("type", flat=True).distinct()
    stores = managed.filter(type__in=[name for name in types if data_store_kind(name, {})])
    return _grouped(stores.values_list("stack", "address"))


def _grouped(pairs: Iterable[tuple[int, T]]) -> dict[int, list[T]]:
    groups: dict[int, list[T]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
