"""A message that calls people to act is not sent once there is nothing left to do."""

from apps.approvals.emergencies import awaits_review
from apps.notifications.models import Notice, Topic
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.states.locks import held_locks

_CALLS = (Topic.APPROVAL_NEEDED, Topic.EMERGENCY, Topic.LOCK_HELD)


def why_outdated(notice: Notice) -> str:
    """Empty for one that still holds, and for a report of what happened, which always does."""
    message = notice.message
    if notice.topic not in _CALLS or message.run is None:
        return ""
    run = Run.objects.get(pk=message.run.id)
    if notice.topic == Topic.APPROVAL_NEEDED and run.status != Status.NEEDS_APPROVAL:
        return f"Run {run.pk} no longer waits for approval."
    if message.outcome == "awaits_review" and not awaits_review(run):
        return f"Run {run.pk} has been reviewed."
    if notice.topic == Topic.LOCK_HELD and not held_locks().filter(job__run=run).exists():
        return f"Run {run.pk} no longer holds the lock."
    return ""
