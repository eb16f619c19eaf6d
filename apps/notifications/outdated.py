"""A message that calls people to act is not sent once there is nothing left to do."""

from apps.approvals.emergencies import awaits_review
from apps.discussions.models import Comment
from apps.notifications.alerts import QUOTE
from apps.notifications.message import Fact, one_line
from apps.notifications.models import Notice, Topic
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.states.locks import held_locks

_CALLS_TO_APPROVE = (Topic.APPROVAL_NEEDED, Topic.REVIEW_REQUESTED)
_CALLS = (*_CALLS_TO_APPROVE, Topic.EMERGENCY, Topic.LOCK_HELD)


def why_outdated(notice: Notice) -> str:
    """Empty for one that still holds, and for a report of what happened, which always does."""
    message = notice.message
    if notice.topic == Topic.COMMENT and message.outcome is None:
        return "" if _still_quotes(notice) else "The comment has been removed or masked since."
    if notice.topic not in _CALLS or message.run is None:
        return ""
    run = Run.objects.get(pk=message.run.id)
    if notice.topic in _CALLS_TO_APPROVE and run.status != Status.NEEDS_APPROVAL:
        return f"Run {run.pk} no longer waits for approval."
    if message.outcome == "awaits_review" and not awaits_review(run):
        return f"Run {run.pk} has been reviewed."
    if notice.topic == Topic.LOCK_HELD and not held_locks().filter(job__run=run).exists():
        return f"Run {run.pk} no longer holds the lock."
    return ""


def _still_quotes(notice: Notice) -> bool:
    """What has gone from a comment may be a secret, which must travel no further."""
    comment = Comment.objects.filter(pk=notice.key.partition(":")[2], removed_by="").first()
    return comment is not None and Fact(QUOTE, one_line(comment.text)) in notice.message.facts
