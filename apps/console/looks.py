"""The colour, icon and word for each state. Colour is never the only signal."""

from typing import Literal, NamedTuple

from apps.runs.lifecycle import Status

Tone = Literal["neutral", "info", "success", "warning", "danger", "purple"]


class Look(NamedTuple):
    tone: Tone
    icon: str
    word: str


_STATUSES: dict[Status, tuple[Tone, str]] = {
    Status.QUEUED: ("neutral", "clock"),
    Status.PLANNING: ("info", "loader-circle"),
    Status.RUNNING: ("info", "loader-circle"),
    Status.NEEDS_APPROVAL: ("warning", "users"),
    Status.APPROVED: ("purple", "thumbs-up"),
    Status.APPLY_QUEUED: ("info", "clock"),
    Status.APPLYING: ("info", "loader-circle"),
    Status.VERIFYING: ("info", "loader-circle"),
    Status.APPLIED: ("success", "circle-check"),
    Status.FINISHED: ("neutral", "circle-check"),
    Status.NO_CHANGES: ("success", "equal"),
    Status.BLOCKED: ("danger", "ban"),
    Status.REJECTED: ("danger", "thumbs-down"),
    Status.STALE: ("neutral", "history"),
    Status.DISCARDED: ("neutral", "trash-2"),
    Status.CANCELED: ("neutral", "circle-slash"),
    Status.FAILED: ("danger", "circle-x"),
    Status.INTERRUPTED: ("danger", "unplug"),
}


def status_look(status: str) -> Look:
    return Look(*_STATUSES[Status(status)], Status(status).label)
