"""Putting what happened into words. Diffs, logs and the engine's errors stay in the portal."""

from django.conf import settings

from apps.audit.models import Event
from apps.credentials.services import module_access
from apps.notifications.alerts import QUOTE, Alert
from apps.notifications.message import Fact, Message, RunDetails, one_line
from apps.notifications.models import Topic
from apps.runs.models import Run
from apps.stacks.effective import effective_variables
from apps.stacks.models import Stack
from iacportal import git
from iacportal.phrases import first_few
from iacportal.tf.masking.scrubber import Scrubber


def message_of(alert: Alert) -> Message:
    run, stack = alert.run, alert.run.stack
    if alert.topic == Topic.NEW_DRIFT:
        path, facts = f"/stacks/{stack.slug}/drift/", _drift_facts(run)
    else:
        path, facts = f"/runs/{run.pk}/{alert.anchor}", alert.facts | _run_facts(run)
    scrubber = _scrubber_of(stack)
    return Message(
        title=f"{alert.headline}: {stack} in {stack.environment}, {run}",
        url=settings.PORTAL_URL + path,
        outcome=alert.outcome,
        stack=stack.slug,
        environment=stack.environment.slug,
        team=stack.owner_team.name if stack.owner_team else None,
        run=RunDetails(run.pk, run.kind, run.digest, run.is_emergency, run.summary),
        # Scrubbed first: a secret that is cut short would no longer be recognised.
        facts=[
            Fact(name, line)
            for name, text in facts.items()
            if (line := one_line(text if name == QUOTE else scrubber.text(text)))
        ],
    )


def trial_message(*, asked_by: str) -> Message:
    return Message(
        title="Test message from iacportal",
        url=f"{settings.PORTAL_URL}/",
        facts=[Fact("Requested by", one_line(asked_by))],
    )


def _run_facts(run: Run) -> dict[str, str]:
    labels = (
        "emergency" if run.is_emergency else "",
        run.get_mode_display().lower() if run.mode != Run.Mode.NORMAL else "",
        "" if run.traits.applies_plan else run.noun,
    )
    counts = run.summary if run.summary and run.traits.applies_plan else {}
    return {
        "Kind": ", ".join(filter(None, labels)),
        "Plan": ", ".join(f"{count} to {action}" for action, count in counts.items() if count),
        "Requested by": run.requester_name,
        "Reason": run.reason,
        "Commit": f"{run.commit[:8]} {run.commit_subject}",
    }


def _drift_facts(check: Run) -> dict[str, str]:
    """A check opens all its incidents in one transaction, so the log has them all by now."""
    opened = Event.objects.filter(
        stack=check.stack.slug, action="incident.opened", time__gte=check.created_at
    )
    addresses = [each.details["address"] for each in opened if each.details["check"] == check.pk]
    return {
        "New incidents": str(len(addresses)),
        "Resources": first_few(addresses),
    }


def _scrubber_of(stack: Stack) -> Scrubber:
    scrubber = Scrubber()
    scrubber.inject(effective_variables(stack).secrets)
    scrubber.inject(secret.value for secret in stack.applied_secrets.all())
    scrubber.inject(git.access_secrets([*stack.repository.access, *module_access(stack)]))
    return scrubber
