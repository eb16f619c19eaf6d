"""/metrics. Everything is read at the scrape, for the stacks that the token may see."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db.models import Count, F, Min, Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError

from apps.accounts.permissions import global_roles
from apps.approvals.emergencies import emergencies_open
from apps.console.shared.api.auth import TokenAuth
from apps.drift.models import Incident
from apps.drift.selectors import summaries_of
from apps.repairs.services import stacks_needing_repair
from apps.runs import lifecycle
from apps.runs.models import Job, Run
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.states.locks import held_locks
from apps.verification.models import Verification
from iacportal.presence import present

# Each is a series: its labels' values, and then its own.
Samples = Iterable[Sequence[Any]]

_ENVIRONMENT = "stack__environment__slug"


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if (access := TokenAuth()(request)) is None:
        return HttpResponse(
            "Send a valid API token as `Authorization: Bearer TOKEN`.\n",
            content_type="text/plain",
            status=401,
            headers={"WWW-Authenticate": "Bearer"},
        )
    return HttpResponse(generate_latest(_Scrape(access)), content_type=CONTENT_TYPE_LATEST)


class _Scrape(Collector):
    def __init__(self, access: Access) -> None:
        self._access = access

    def collect(self) -> Iterator[Metric]:
        stacks = self._access.stacks()
        active = stacks.filter(archived_at=None)
        yield from _history(stacks)
        yield from _waiting(stacks)
        yield from _drift(active)
        yield from _state(active)
        if global_roles(self._access.actor):
            yield from _processes()


def _history(stacks: QuerySet[Stack]) -> Iterator[Metric]:
    ended = Job.objects.filter(stack__in=stacks, ended_at__isnull=False).order_by()
    rows = list(
        ended.values_list(_ENVIRONMENT, "run__kind", "phase", "state").annotate(
            count=Count("pk"),
            time=Sum(F("ended_at") - F("claimed_at")),
            wait=Sum("lock_wait_seconds"),
            timeouts=Count("pk", filter=Q(lock_timed_out=True)),
            replaces=Sum("replaces_applied"),
        )
    )
    labels = "environment kind phase result"
    yield _counter("jobs", "Jobs that have ended", labels, (row[:5] for row in rows))
    times = ((*row[:4], row[5].total_seconds()) for row in rows if row[5] is not None)
    yield _counter("job_seconds", "Time that those jobs ran", labels, times)
    for column, name, meaning in (
        (6, "lock_wait_seconds", "Time spent waiting for state locks"),
        (7, "lock_timeouts", "Jobs that gave up waiting for a state lock"),
        (8, "replaces_applied", "Resources that were really replaced"),
    ):
        yield _counter(name, meaning, "environment", ((row[0], row[column]) for row in rows))
    verdicts = Verification.objects.filter(stack__in=stacks).order_by()
    counted = verdicts.values_list(_ENVIRONMENT, "verdict").annotate(Count("pk"))
    # From zero, or `increase` would miss an environment's first failure.
    names = {row[0] for row in rows}
    zeros = [(name, verdict, 0) for name in names for verdict in Verification.Verdict.values]
    yield _counter("verifications", "Verdicts", "environment verdict", [*zeros, *counted])


def _waiting(stacks: QuerySet[Stack]) -> Iterator[Metric]:
    runs = Run.objects.filter(stack__in=stacks).order_by()
    in_flight = runs.filter(status__in=lifecycle.WAITING | lifecycle.WORKING)
    counted = in_flight.values_list(_ENVIRONMENT, "status").annotate(Count("pk"))
    yield _gauge("runs_open", "Runs that have not ended", "environment status", counted)
    unapproved = runs.filter(status=lifecycle.Status.NEEDS_APPROVAL).values_list(_ENVIRONMENT)
    oldest = _ages(unapproved.annotate(Min("ready_at")))
    yield _gauge("approval_wait_seconds", "The longest wait for approval", "environment", oldest)
    queued = Job.objects.filter(stack__in=stacks, state=Job.State.QUEUED).order_by()
    firsts = queued.values_list("is_background").annotate(Min("created_at"))
    oldest = _ages(("portal" if is_background else "people", at) for is_background, at in firsts)
    yield _gauge("queue_wait_seconds", "The longest wait in the queue", "asked_by", oldest)
    counted = emergencies_open(runs).values_list(_ENVIRONMENT).annotate(Count("pk"))
    yield _gauge("emergencies_open", "Emergencies that await review", "environment", counted)


def _drift(stacks: QuerySet[Stack]) -> Iterator[Metric]:
    environments = dict(stacks.values_list("pk", "environment__slug"))
    summaries = [(environments.get(pk), each) for pk, each in summaries_of(stacks).items()]
    by_status = ((name, each.status, 1) for name, each in summaries)
    yield _gauge("stacks", "Stacks by their last drift check", "environment drift", by_status)
    overdue = ((name, each.is_overdue) for name, each in summaries)
    yield _gauge("drift_checks_overdue", "Stacks that missed their check", "environment", overdue)
    incidents = Incident.objects.filter(stack__in=stacks, closed_at=None).order_by()
    by_stack, labels = incidents.values_list(_ENVIRONMENT, "stack__slug"), "environment stack"
    yield _gauge("drift_incidents", "Open incidents", labels, by_stack.annotate(Count("pk")))
    oldest = _ages(by_stack.annotate(Min("first_seen_at")))
    yield _gauge("drift_age_seconds", "The age of the oldest open incident", labels, oldest)


def _state(stacks: QuerySet[Stack]) -> Iterator[Metric]:
    labels = "environment stack"
    blocked = stacks_needing_repair(stacks).values_list("environment__slug", "slug")
    yield _gauge("stack_needs_recovery", "It takes no applies", labels, ((*b, 1) for b in blocked))
    locks = held_locks().filter(stack__in=stacks)
    ages = _ages(locks.values_list(_ENVIRONMENT, "stack__slug", "created_at"))
    yield _gauge("lock_held_seconds", "How long a portal-held state is locked", labels, ages)


def _processes() -> Iterator[Metric]:
    try:
        running = [(each.role, not each.is_silent) for each in present(settings.REDIS_URL)]
    except RedisError:
        yield _gauge("broker_up", "Redis answers", "", [(0,)])
        return
    yield _gauge("broker_up", "Redis answers", "", [(1,)])
    none = [("worker", 0), ("scheduler", 0)]
    yield _gauge("processes", "Those that have reported lately", "role", [*none, *running])


def _ages(samples: Samples) -> Samples:
    now: datetime = timezone.now()
    return [(*labels, (now - since).total_seconds()) for *labels, since in samples if since]


def _counter(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    return _filled(
        CounterMetricFamily(f"iacportal_{name}", meaning, labels=labels.split()), samples
    )


def _gauge(name: str, meaning: str, labels: str, samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"iacportal_{name}", meaning, labels=labels.split()), samples)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, samples: Samples) -> Metric:
    """Samples with the same labels add up."""
    totals: Counter[tuple[str, ...]] = Counter()
    for *labels, value in samples:
        totals[tuple(map(str, labels))] += value
    for series, total in sorted(totals.items()):
        family.add_metric(series, total)
    return family
