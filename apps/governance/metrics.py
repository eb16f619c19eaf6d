"""A stack's own figures, worked out live from its jobs."""

from dataclasses import dataclass

from django.db.models import Count, Max, Q, Sum

from apps.governance.sources import APPLY, BROKE_OFF, PLAN, SUCCEEDED, WAITED_FOR_LOCK
from apps.runs.models import Job
from apps.stacks.models import Stack

_CONCLUDED = SUCCEEDED | BROKE_OFF


@dataclass(frozen=True)
class Rate:
    """Succeeded ÷ (succeeded + failed + interrupted). Previews and cancels are not in it."""

    succeeded: int
    total: int

    @property
    def value(self) -> float | None:
        return self.succeeded / self.total if self.total else None


@dataclass(frozen=True)
class StackMetrics:
    plans: Rate
    applies: Rate
    # From a job's first refused attempt until it got the lock or gave up, summed over all jobs.
    lock_wait_seconds: float
    longest_lock_wait_seconds: float
    lock_waits: int
    lock_timeouts: int
    # True when any of it comes from a stack's own backend.
    lock_wait_is_estimate: bool
    replaces_applied: int


_TOTALS = {
    "good_plans": Count("pk", filter=PLAN & SUCCEEDED),
    "plans": Count("pk", filter=PLAN & _CONCLUDED),
    "good_applies": Count("pk", filter=APPLY & SUCCEEDED),
    "applies": Count("pk", filter=APPLY & _CONCLUDED),
    "wait": Sum("lock_wait_seconds"),
    "longest_wait": Max("lock_wait_seconds"),
    "waits": Count("pk", filter=WAITED_FOR_LOCK),
    "timeouts": Count("pk", filter=Q(lock_timed_out=True)),
    "estimates": Count("pk", filter=Q(lock_wait_is_estimate=True)),
    "replaces": Sum("replaces_applied"),
}


def stack_metrics(stack: Stack) -> StackMetrics:
    # Naming the stack on both sides lets the join use an index on each.
    jobs = Job.objects.filter(stack=stack, run__stack=stack).order_by()
    summed = jobs.values("stack").annotate(**_TOTALS).values_list(*_TOTALS)
    (totals,) = summed or [(0,) * len(_TOTALS)]
    row = dict(zip(_TOTALS, totals, strict=True))
    return StackMetrics(
        plans=Rate(row["good_plans"], row["plans"]),
        applies=Rate(row["good_applies"], row["applies"]),
        lock_wait_seconds=row["wait"],
        longest_lock_wait_seconds=row["longest_wait"],
        lock_waits=row["waits"],
        lock_timeouts=row["timeouts"],
        lock_wait_is_estimate=row["estimates"] > 0,
        replaces_applied=row["replaces"],
    )
