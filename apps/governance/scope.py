"""All that a report is worked out from, in a number of queries that no amount of data changes.

Incidents, emergencies and failures stay open for a time, and are therefore read live.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db.models import Case, Exists, OuterRef, Q, QuerySet, Subquery, When
from django.utils import timezone

from apps.doctor.records import is_settled
from apps.drift.models import Incident
from apps.governance.packing import Packed, facts_in, pack
from apps.governance.periods import Period
from apps.governance.punctuality import punctuality_column
from apps.governance.rollups import fleet_facts, rolled_up_at
from apps.governance.sources import APPLY, BROKE_OFF, SUCCEEDED, VERIFICATION_FAILED
from apps.runs.models import Job
from apps.stacks.models import Stack
from apps.states.recovery import all_unrecovered_jobs
from apps.verification.models import ProbeCheck
from apps.verification.report import Probing, Report


class Member(NamedTuple):
    id: int
    slug: str
    environment: str
    team: str | None
    archived_at: datetime | None
    punctuality: str


class Spell(NamedTuple):
    """An incident until it is closed, or an emergency until it is reviewed."""

    stack: int
    record: int
    since: datetime
    until: datetime | None


class Failure(NamedTuple):
    stack: int
    run: int
    state: str
    at: datetime


@dataclass(frozen=True)
class Scope:
    """Only `members` is limited to the stacks that were asked for. The rest may hold others."""

    period: Period
    now: datetime
    members: list[Member]
    packs: list[Packed]
    rolled_up_at: datetime | None
    # Those closed within the two periods are among the facts.
    incidents: list[Spell]
    emergencies: list[Spell]
    failures: list[Failure]


def scope_of(stacks: QuerySet[Stack], period: Period, *, only: Stack | None = None) -> Scope:
    now, start, end = timezone.now(), period.previous.start, period.end
    own = Q(stack=only) if only else Q()
    packs = [pack(facts_in([(start, end)], only.pk))] if only else fleet_facts(start, end)
    named = ("pk", "slug", "environment__slug", "owner_team__name", "archived_at")
    rows = stacks.order_by("slug").values_list(*named, punctuality_column(now))
    members = list(map(Member._make, rows))

    incidents = incidents_not_closed_by(end).filter(own).order_by()
    emergencies = emergency_applies().filter(own, not_reviewed_by(start)).order_by()
    reviewed_at = "run__emergency_review__created_at"

    return Scope(
        period=period,
        now=now,
        members=members,
        packs=packs,
        rolled_up_at=None if only else rolled_up_at(),
        incidents=[
            Spell(*row)
            for row in incidents.values_list("stack", "pk", "first_seen_at", "closed_at")
        ],
        emergencies=[
            Spell(*row)
            for row in emergencies.values_list("stack", "run", "apply_started_at", reviewed_at)
        ],
        failures=unrecovered_failures(stacks),
    )


def incidents_not_closed_by(moment: datetime) -> QuerySet[Incident]:
    return Incident.objects.filter(Q(closed_at=None) | Q(closed_at__gte=moment))


def emergency_applies() -> QuerySet[Job]:
    """One that never passed the gate changed nothing."""
    return Job.objects.filter(run__is_emergency=True, apply_started_at__isnull=False)


def not_reviewed_by(moment: datetime) -> Q:
    return Q(run__emergency_review=None) | Q(run__emergency_review__created_at__gte=moment)


def unrecovered_failures(stacks: QuerySet[Stack]) -> list[Failure]:
    """Each stack's latest apply that ended with a result, if it was bad and is not settled."""
    applies = Job.objects.filter(
        APPLY, SUCCEEDED | BROKE_OFF, stack=OuterRef("pk"), ended_at__isnull=False
    )
    if_bad = Case(When(BROKE_OFF | VERIFICATION_FAILED, then="pk"))
    latest = Subquery(applies.order_by("-ended_at").annotate(bad=if_bad).values("bad")[:1])
    # Two queries, because PostgreSQL answers the joined one by reading every job.
    ids = {pk for (pk,) in stacks.order_by().values_list(latest) if pk}
    # No job has the ID 0. With it, the number of queries is always the same.
    failures = Job.objects.filter(pk__in={0, *ids}).order_by()
    probed = ProbeCheck.objects.filter(stack=OuterRef("stack"), created_at__gt=OuterRef("ended_at"))
    rows = failures.values_list(
        *("stack", "run", "state", "ended_at"),
        is_settled(),
        Exists(all_unrecovered_jobs().filter(stack=OuterRef("stack"))),
        "run__verification__content",
        Subquery(probed.values("content")[:1]),
    )
    return [
        Failure(stack, run, state, at)
        for stack, run, state, at, is_clean, is_blocked, report, probing in rows
        if is_blocked or not _is_made_good(is_clean, report, probing)
    ]


def _is_made_good(has_clean_plan: bool, report: object, probing: object) -> bool:
    """Then there may be nothing to apply, so that no good apply could end the failure."""
    if report is None:
        return has_clean_plan
    return msgspec.convert(report, Report).is_made_good(
        has_clean_plan=has_clean_plan,
        probed_again=msgspec.convert(probing, Probing) if probing else None,
    )
