"""The states of a run, and the one table of moves between them."""

from django.db import models


class Status(models.TextChoices):
    QUEUED = "queued", "Queued"
    PLANNING = "planning", "Planning"
    RUNNING = "running", "Running"
    NEEDS_APPROVAL = "needs_approval", "Needs approval"
    APPROVED = "approved", "Approved"
    APPLY_QUEUED = "apply_queued", "Apply queued"
    APPLYING = "applying", "Applying"
    VERIFYING = "verifying", "Verifying"
    APPLIED = "applied", "Applied"
    FINISHED = "finished", "Finished"
    NO_CHANGES = "no_changes", "No changes"
    BLOCKED = "blocked", "Blocked"
    REJECTED = "rejected", "Rejected"
    STALE = "stale", "Stale"
    DISCARDED = "discarded", "Discarded"
    CANCELED = "canceled", "Canceled"
    FAILED = "failed", "Failed"
    INTERRUPTED = "interrupted", "Interrupted"


_CUT_SHORT = {Status.CANCELED, Status.FAILED, Status.INTERRUPTED}
_TURNED_DOWN = {Status.REJECTED, Status.STALE, Status.CANCELED}

TRANSITIONS: dict[str, set[Status]] = {
    # An operation on state has no plan to make, so it goes straight to its approvers.
    Status.QUEUED: {Status.PLANNING, Status.RUNNING, Status.NEEDS_APPROVAL, Status.CANCELED},
    Status.PLANNING: {Status.NEEDS_APPROVAL, Status.NO_CHANGES, Status.BLOCKED, *_CUT_SHORT},
    # A check that gives way to a person's job queues again.
    Status.RUNNING: {Status.FINISHED, Status.QUEUED, *_CUT_SHORT},
    Status.NEEDS_APPROVAL: {Status.APPROVED, Status.DISCARDED, *_TURNED_DOWN},
    Status.APPROVED: {Status.APPLY_QUEUED, Status.NEEDS_APPROVAL, Status.DISCARDED, *_TURNED_DOWN},
    # Until the engine starts, the gate can send a run back.
    Status.APPLY_QUEUED: {
        Status.APPLYING,
        Status.APPROVED,
        Status.NEEDS_APPROVAL,
        Status.FAILED,
        *_TURNED_DOWN,
    },
    Status.APPLYING: {Status.VERIFYING, *_CUT_SHORT},
    Status.VERIFYING: {Status.APPLIED},
    # The engine can outlive its worker's lease, or an error of its worker, and still succeed.
    Status.INTERRUPTED: {Status.APPLIED},
    Status.FAILED: {Status.APPLIED},
}

WAITING = frozenset({Status.NEEDS_APPROVAL, Status.APPROVED})
# Approvals can be given and withdrawn in these states.
UNDECIDED = WAITING | {Status.APPLY_QUEUED}
WORKING = frozenset(
    {
        Status.QUEUED,
        Status.PLANNING,
        Status.RUNNING,
        Status.APPLY_QUEUED,
        Status.APPLYING,
        Status.VERIFYING,
    }
)
ENDED = frozenset(Status) - WAITING - WORKING
