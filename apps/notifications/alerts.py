"""Which audit events and locks are worth telling people about."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone

from apps.accounts.models import Role
from apps.approvals.emergencies import awaits_review
from apps.approvals.orders import was_ordered
from apps.approvals.quorum import counted_at_start, quorum_of
from apps.approvals.rejections import earlier_rejections
from apps.audit.models import Event
from apps.discussions import comments, guessing, reviews
from apps.discussions.models import Comment
from apps.discussions.threads import participant_ids
from apps.notifications.models import Topic
from apps.runs.lifecycle import Status
from apps.runs.models import Run
from apps.runs.stopping import canceler_of
from apps.stacks.permissions import people_with
from apps.states.locks import held_locks
from apps.verification.models import Verification
from apps.verification.selectors import verification_of

LONG_HELD = timedelta(minutes=30)
# The fact that quotes a comment, which has been masked by its own rules.
QUOTE = "Comment"

_APPLY_OUTCOMES = {
    Status.APPLIED: "Applied",
    Status.FAILED: "Apply failed",
    Status.CANCELED: "Apply canceled",
    Status.INTERRUPTED: "Apply interrupted",
}
_NOT_STARTED = (Topic.APPLY_RESULT, "Apply did not start", "not_started")
_WHILE_HELD = "The order stands. Clear what holds it, or apply the run from its page."
_SENT_BACK = (Status.APPROVED, Status.STALE, Status.FAILED)
_MOVES = {Status.NEEDS_APPROVAL, Status.REJECTED, *_APPLY_OUTCOMES, *_SENT_BACK}

ACTIONS = (
    "run.requested",
    "verification.failed",
    "incident.opened",
    "apply.order_dropped",
    "apply.order_held",
    comments.ADDED,
    guessing.WITHHELD,
    reviews.REQUESTED,
    *(f"run.{status.value}" for status in _MOVES),
)


@dataclass(frozen=True)
class Alert:
    topic: Topic
    key: str
    time: datetime
    run: Run
    headline: str
    outcome: str | None = None
    facts: dict[str, str] = field(default_factory=dict)
    # Whom it concerns, where that depends on more than its topic and its run.
    user_ids: set[int] | None = None
    # The part of the run's page that it is about.
    anchor: str = ""


def alerts_in(event: Event) -> Iterator[Alert]:
    details = event.details
    if event.action == "run.requested" and not details.get("emergency"):
        return
    runs = Run.objects.select_related("stack__environment", "stack__owner_team")
    if event.action == "incident.opened":
        check = runs.get(pk=details["check"])
        yield Alert(Topic.NEW_DRIFT, f"drift:{check.pk}", event.time, check, "New drift")
        return
    assert event.run_id is not None
    if (run := runs.filter(pk=event.run_id).first()) is None:
        return  # Its stack has been deleted.
    if event.action == comments.ADDED:
        yield from _comment_alerts(run, event)
    elif event.action == guessing.WITHHELD:
        yield _withheld_alert(run, event)
    elif event.action == reviews.REQUESTED:
        yield _review_alert(run, event)
    else:
        for topic, headline, outcome, facts in _news_of(run, event):
            key = f"{topic.value}:{event.sequence}"
            yield Alert(topic, key, event.time, run, headline, outcome, facts)


def long_held_locks() -> Iterator[Alert]:
    now = timezone.now()
    locks = held_locks().filter(created_at__lte=now - LONG_HELD)
    for lock in locks.select_related("job__run__stack__environment"):
        facts = {
            "Held since": f"{timezone.localtime(lock.created_at):%Y-%m-%d %H:%M %Z}",
            "Holder": "Its job has ended, so the lock stays until people release it."
            if lock.holder_is_dead
            else "Its job is still running.",
        }
        outcome = "abandoned" if lock.holder_is_dead else "running"
        key, run = f"lock:{lock.pk}", lock.job.run
        yield Alert(Topic.LOCK_HELD, key, now, run, "State still locked", outcome, facts)


def _comment_alerts(run: Run, event: Event) -> Iterator[Alert]:
    shown = Comment.objects.filter(removed_by="", is_withheld=False)
    if comment := shown.filter(pk=event.details["comment"]).first():
        yield Alert(
            Topic.COMMENT,
            f"{Topic.COMMENT.value}:{comment.pk}",
            event.time,
            run,
            "New comment",
            facts={"From": comment.author_name, "About": comment.address, QUOTE: comment.text},
            user_ids=participant_ids(run, until=event.time) - {comment.author_id},
            anchor=f"#comment-{comment.pk}",
        )


def _withheld_alert(run: Run, event: Event) -> Alert:
    advice = "It was pasted or guessed. Ask which, and replace it. Then remove the comment."
    return Alert(
        Topic.COMMENT,
        f"withheld:{event.sequence}",
        event.time,
        run,
        "A comment held a secret",
        "withheld",
        facts={"From": event.details["author"], "What to do": advice},
        user_ids={user.pk for user in people_with(Role.ADMIN, run.stack)},
        anchor=f"#comment-{event.details['comment']}",
    )


def _review_alert(run: Run, event: Event) -> Alert:
    asked = reviews.could_approve(run).filter(username__in=event.details["approvers"])
    return Alert(
        Topic.REVIEW_REQUESTED,
        f"{Topic.REVIEW_REQUESTED.value}:{event.sequence}",
        event.time,
        run,
        "Review requested",
        facts={"From": event.actor_name, "Asked": ", ".join(event.details["approvers"])},
        user_ids={user.pk for user in asked if run.status == Status.NEEDS_APPROVAL},
    )


def _news_of(run: Run, event: Event) -> Iterator[tuple[Topic, str, str | None, dict[str, str]]]:
    if event.action == "run.requested":
        yield Topic.EMERGENCY, "Emergency requested", "requested", {}
        return
    if event.action == "verification.failed":
        found = {"Found": event.details["summary"]}
        yield Topic.VERIFICATION_FAILED, "Verification failed", None, found
        return
    if event.action == "apply.order_dropped":
        yield *_NOT_STARTED, {"Because": event.details["problem"]}
        return
    if event.action == "apply.order_held":
        facts = {"Because": event.details["problem"], "What to do": _WHILE_HELD}
        yield Topic.APPLY_RESULT, "Apply is held", "held", facts
        return
    before, status = event.details["from"], Status(event.action.removeprefix("run."))
    if status == Status.NEEDS_APPROVAL:
        quorum = quorum_of(run)
        needed = {"Approvals needed": str(quorum.required)}
        if quorum.counted or quorum.discounted:
            needed["Missing"] = quorum.problem
        if rejections := earlier_rejections(run):
            needed["Rejected before"] = rejections[0].sentence
        yield Topic.APPROVAL_NEEDED, "Approval needed", None, needed
        if before == Status.APPLY_QUEUED and was_ordered(run):
            yield *_NOT_STARTED, {"Because": quorum.problem}
    elif status == Status.REJECTED:
        rejection = run.decisions.get(approves=False)
        facts = {"Rejected by": rejection.user_name, "Because": rejection.reason}
        yield Topic.DECIDED, "Rejected", status.value, facts
    elif (before, status) == (Status.NEEDS_APPROVAL, Status.APPROVED):
        # By now the apply may have started, and its approvers may have left.
        counted = counted_at_start(run) or quorum_of(run).counted
        names = sorted(approval.user_name for approval in counted)
        yield Topic.DECIDED, "Approved", status.value, {"Approved by": ", ".join(names)}
    elif before == Status.APPLY_QUEUED and status in _SENT_BACK:
        yield *_NOT_STARTED, {}
    elif status == Status.APPLIED or before == Status.APPLYING:
        headline, facts = _apply_result(run, status)
        yield Topic.APPLY_RESULT, headline, status.value, facts
        if before in (Status.APPLYING, Status.VERIFYING) and awaits_review(run):
            yield Topic.EMERGENCY, "Emergency awaits review", "awaits_review", {}


def _apply_result(run: Run, status: Status) -> tuple[str, dict[str, str]]:
    if status == Status.APPLIED and verification_of(run) == Verification.Verdict.FAILED:
        return "Applied, but verification failed", {}
    canceler = canceler_of(run) if status == Status.CANCELED else None
    return _APPLY_OUTCOMES[status], {"Canceled by": canceler.name} if canceler else {}
