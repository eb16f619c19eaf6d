"""The doctor looks again when the portal's own records show that its report is outdated."""

from collections.abc import Callable

from django.conf import settings

from apps.audit.following import events_follow
from apps.audit.models import Event
from apps.core.actor import PORTAL
from apps.doctor import records
from apps.doctor.models import Health
from apps.inventory.models import Inventory
from apps.runs.checks import check_request
from apps.runs.models import Job, Run
from apps.verification.results import probe_facts
from iacportal.tf.doctor.checks.history import probes_verdict

_NEWS = (
    "run.needs_approval",
    "run.no_changes",
    "run.applied",
    "run.finished",
    "probe.added",
    "probe.changed",
    "probe.deleted",
)
_LOCKING_KINDS = (Run.Kind.PLAN, Run.Kind.DRIFT, Run.Kind.STATE)


def health_follow() -> None:
    events_follow("health", _NEWS, _handle)


def _handle(event: Event) -> None:
    if not settings.AUTOMATIC_CHECKS:
        return
    # Only news that came after the report, so a doctor's run never sets off another.
    reports = Health.objects.filter(
        stack__slug=event.stack, stack__archived_at=None, checked_at__lt=event.time
    ).exclude(run=event.run_id or 0)
    if (health := reports.select_related("stack").first()) is None:
        return
    troubles = [name for name, status in health.checks.items() if status in ("fail", "warn")]
    if _probes_differ(health) or any(_may_be_over(name, health) for name in troubles):
        reason = "Health check, since the last report is outdated"
        check_request(actor=PORTAL, stack=health.stack, kind=Run.Kind.DOCTOR, reason=reason)


def _probes_differ(health: Health) -> bool:
    """Either way: a pass must not outlive the probe that it was about."""
    reported = health.checks.get("history.probes", "skipped")
    return bool(probes_verdict(probe_facts(health.stack)).status != reported)


def _may_be_over(check: str, health: Health) -> bool:
    stack = health.stack
    match check:
        case "history.last-plan":
            return records.last_plan(stack).outcome == "ok"
        case "history.last-apply":
            return records.last_apply(stack).outcome == "ok"
        case "backend.lock" if health.backend_in_portal:
            lock = records.portal_lock(stack)
            return lock.expected or not lock.held
        case "backend.lock":
            # Each of these took the lock, or released it.
            worked = stack.jobs.filter(state=Job.State.SUCCEEDED, claimed_at__gt=health.checked_at)
            return worked.filter(run__kind__in=_LOCKING_KINDS).exists()
    read_since = Inventory.objects.filter(stack=stack, updated_at__gt=health.checked_at)
    return check.startswith("state.") and read_since.exists()


LOOPS: tuple[Callable[[], None], ...] = (health_follow,)
