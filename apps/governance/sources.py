"""Every series of facts, and the moment that puts each fact into a period.

A change here needs a new `rollups.FORMAT_VERSION`, so that stored days are built again.
"""

from datetime import UTC, datetime
from typing import Any

from django.db.models import (
    DurationField,
    Exists,
    Expression,
    ExpressionWrapper,
    F,
    IntegerField,
    OuterRef,
    Q,
    Subquery,
    Value,
)
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Cast, Coalesce

from apps.approvals.models import Decision
from apps.drift.models import Incident
from apps.governance.extraction import Series, Source
from apps.plans.models import Finding
from apps.policies.models import Exemption
from apps.runs.lifecycle import Status
from apps.runs.models import Job, Run, Transition
from apps.states.history import outside_writes
from apps.verification.models import Verification

PLAN = Q(phase=Job.Phase.PLAN, run__kind=Run.Kind.PLAN)
# An apply that the gate refused never ran, so it neither succeeded nor failed.
APPLY = Q(apply_started_at__isnull=False, run__kind=Run.Kind.PLAN)
SUCCEEDED = Q(state=Job.State.SUCCEEDED)
BROKE_OFF = Q(state__in=[Job.State.FAILED, Job.State.INTERRUPTED])
VERIFICATION_FAILED = Q(run__verification__verdict=Verification.Verdict.FAILED)
GOOD_APPLY = APPLY & SUCCEEDED & ~VERIFICATION_FAILED
WAITED_FOR_LOCK = Q(lock_wait_seconds__gt=0) | Q(lock_timed_out=True)

_FAILED = Q(state=Job.State.FAILED)
_INTERRUPTED = Q(state=Job.State.INTERRUPTED)
_CLAIMED = Q(claimed_at__isnull=False)
_DRIFT = Q(run__kind=Run.Kind.DRIFT)
_BLOCKED = Q(run__status=Status.BLOCKED)
_ALWAYS = Q()
_LONG_AGO = Value(datetime(1970, 1, 1, tzinfo=UTC))


def _time(start: str | Subquery, end: str) -> Expression:
    return ExpressionWrapper(
        F(end) - (F(start) if isinstance(start, str) else start), DurationField()
    )


def _in_summary(when: Q, action: str) -> Series:
    count = Cast(KeyTextTransform(action, "run__summary"), IntegerField())
    return Series(when & Q(**{f"run__summary__{action}__gt": 0}), count)


def _destroys_done(progress: list[dict[str, Any]]) -> int:
    return sum((each["action"], each["status"]) == ("delete", "done") for each in progress)


def _broken_since() -> Subquery:
    """When the first of the failures that came straight before a job ended."""
    last_good = Job.objects.filter(
        GOOD_APPLY, stack=OuterRef(OuterRef("stack")), ended_at__lt=OuterRef(OuterRef("ended_at"))
    ).order_by("-ended_at")
    failures = Job.objects.filter(
        APPLY & (BROKE_OFF | VERIFICATION_FAILED),
        stack=OuterRef("stack"),
        ended_at__lt=OuterRef("ended_at"),
        ended_at__gt=Coalesce(Subquery(last_good.values("ended_at")[:1]), _LONG_AGO),
    )
    return Subquery(failures.order_by("ended_at").values("ended_at")[:1])


_PLAN_TIME = _time("claimed_at", "ended_at")
_APPLY_TIME = _time("apply_started_at", "ended_at")

_JOBS = Source(
    Job.objects.all(),
    at="ended_at",
    series={
        "plan_succeeded": Series(PLAN & SUCCEEDED, _PLAN_TIME),
        "plan_failed": Series(PLAN & _FAILED, _PLAN_TIME),
        "plan_interrupted": Series(PLAN & _INTERRUPTED),
        "plan_blocked": Series(PLAN & SUCCEEDED & _BLOCKED),
        "apply_succeeded": Series(APPLY & SUCCEEDED, _APPLY_TIME),
        "apply_failed": Series(APPLY & _FAILED, _APPLY_TIME),
        "apply_interrupted": Series(APPLY & _INTERRUPTED),
        "verification_failed": Series(APPLY & VERIFICATION_FAILED),
        "refused": Series(Q(state=Job.State.REFUSED)),
        "preview": Series(Q(run__kind=Run.Kind.PREVIEW)),
        "checked": Series(_DRIFT & SUCCEEDED),
        "queue_wait": Series(_CLAIMED & Q(is_background=False), _time("created_at", "claimed_at")),
        "background_job": Series(_CLAIMED & Q(is_background=True)),
        "lock_wait": Series(WAITED_FOR_LOCK, F("lock_wait_seconds")),
        "lock_estimate": Series(Q(lock_wait_is_estimate=True)),
        "lock_timeout": Series(Q(lock_timed_out=True)),
        "lead_time": Series(APPLY & SUCCEEDED, _time("run__created_at", "run__ended_at")),
        "replaces_planned": _in_summary(PLAN & SUCCEEDED, "replace"),
        "destroys_planned": _in_summary(PLAN & SUCCEEDED, "delete"),
        "replaces_applied": Series(Q(replaces_applied__gt=0), F("replaces_applied")),
        # The engine exits with 0 only when no change is left, whatever it reported on the way.
        "destroys_applied": _in_summary(APPLY & Q(exit_code=0), "delete"),
        "destroys_part_way": Series(APPLY & ~Q(exit_code=0), F("progress"), _destroys_done),
        "recovery": Series(GOOD_APPLY, _time(_broken_since(), "ended_at")),
    },
)

_decisions = Decision.objects.filter(run=OuterRef("pk"))
_rejecter = Subquery(_decisions.filter(approves=False).values("user")[:1])
_has_approval = Exists(_decisions.filter(approves=True, withdrawn_at=None))

_ENDINGS = Source(
    Run.objects.all(),
    at="ended_at",
    record="pk",
    series={
        "canceled": Series(Q(status=Status.CANCELED, kind=Run.Kind.PLAN)),
        "drift_check": Series(Q(kind=Run.Kind.DRIFT)),
        "rejected": Series(Q(status=Status.REJECTED), _rejecter),
        "went_stale": Series(Q(_has_approval, status=Status.STALE)),
    },
)

_approved = Transition.objects.filter(status=Status.APPROVED)
# A withdrawal or the gate can send a run back, and it may then be approved again.
FIRST_QUORUMS = _approved.filter(
    ~Exists(_approved.filter(run=OuterRef("run"), pk__lt=OuterRef("pk")))
)

_QUORUMS = Source(
    FIRST_QUORUMS,
    at="time",
    stack="run__stack_id",
    series={
        "approval_wait": Series(_ALWAYS, _time("run__ready_at", "time")),
        "approved": Series(~Q(run__status=Status.REJECTED)),
    },
)

_APPROVALS = Source(
    FIRST_QUORUMS.alias(
        approves=F("run__decisions__approves"),
        given_at=F("run__decisions__created_at"),
        withdrawn_at=F("run__decisions__withdrawn_at"),
        person=F("run__decisions__user"),
    ).filter(
        Q(withdrawn_at=None) | Q(withdrawn_at__gt=F("time")), approves=True, given_at__lte=F("time")
    ),
    at="time",
    stack="run__stack_id",
    series={"approval": Series(_ALWAYS, F("person"))},
)

_FINDING = {"rule": F("run__findings__rule"), "level": F("run__findings__level")}
# No approval counts unless it acknowledges every finding at this level.
_FOR_REVIEW = Q(level=Finding.Level.REVIEW)

_ACKNOWLEDGEMENTS = Source(
    FIRST_QUORUMS.annotate(**_FINDING).filter(_FOR_REVIEW).distinct(),
    at="time",
    stack="run__stack_id",
    label="rule",
    series={"rule_acknowledged": Series(_ALWAYS)},
)

_BLOCKING = Q(level=Finding.Level.BLOCK)
# The message is the only trace that an exemption leaves in a plan.
_EXEMPTED = Q(level=Finding.Level.NOTICE) & (
    Q(message__contains=" Exempted from block by ")
    | Q(message__contains=" Exempted from review by ")
)

_FINDINGS = Source(
    Job.objects.filter(PLAN & SUCCEEDED)
    .annotate(**_FINDING)
    .alias(message=F("run__findings__message"))
    .filter(_BLOCKING | _EXEMPTED)
    .distinct(),
    at="ended_at",
    label="rule",
    series={"rule_blocked": Series(_BLOCKING & _BLOCKED), "rule_exempted": Series(_EXEMPTED)},
)

_EXEMPTIONS = Source(
    Exemption.objects.all(),
    at="created_at",
    record="pk",
    label="rule",
    series={"exemption_granted": Series(_ALWAYS)},
)

_INCIDENTS_OPENED = Source(
    Incident.objects.all(),
    at="first_seen_at",
    record="pk",
    label="triage",
    series={"incident_opened": Series(_ALWAYS)},
)

_INCIDENTS_CLOSED = Source(
    Incident.objects.all(),
    at="closed_at",
    record="pk",
    series={
        "incident_resolved": Series(_ALWAYS, _time("first_seen_at", "closed_at")),
        "incident_was_open_since": Series(_ALWAYS, F("first_seen_at")),
    },
)

_OUTSIDE_WRITES = Source(
    outside_writes(),
    at="created_at",
    series={"outside_write": Series(_ALWAYS)},
)

SOURCES = (
    _JOBS,
    _ENDINGS,
    _QUORUMS,
    _APPROVALS,
    _ACKNOWLEDGEMENTS,
    _FINDINGS,
    _EXEMPTIONS,
    _INCIDENTS_OPENED,
    _INCIDENTS_CLOSED,
    _OUTSIDE_WRITES,
)
SOURCE_OF = {name: source for source in SOURCES for name in source.series}
