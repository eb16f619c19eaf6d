"""The colour, icon and word for each state. Colour is never the only signal."""

from typing import Literal, NamedTuple

from apps.runs.lifecycle import Status
from iacportal.tf.policy.rules import RULES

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

# Gravest first, which is also the order of a plan's counts.
ACTIONS = {
    "replace": Look("purple", "refresh-cw", "replace"),
    "delete": Look("danger", "minus", "destroy"),
    "forget": Look("warning", "unlink", "forget"),
    "update": Look("warning", "pencil", "update"),
    "create": Look("success", "plus", "create"),
    "import": Look("info", "import", "import"),
    "move": Look("info", "move-right", "move"),
    "read": Look("neutral", "eye", "read"),
}

# For a job's steps, an apply's resources and the gate's checks.
_OUTCOMES = {
    "pending": Look("neutral", "circle-dashed", "waiting"),
    "running": Look("info", "loader-circle", "in progress"),
    "cut_short": Look("warning", "circle-alert", "cut short"),
    "not_started": Look("neutral", "circle-dashed", "not started"),
    "done": Look("success", "circle-check", "done"),
    "failed": Look("danger", "circle-x", "failed"),
    "pass": Look("success", "circle-check", "passed"),
    "fail": Look("danger", "circle-x", "not met"),
}

_CHECKS = {
    "fail": Look("danger", "circle-x", "failed"),
    "warn": Look("warning", "triangle-alert", "warning"),
    "note": Look("info", "info", "note"),
    "pass": Look("success", "circle-check", "passed"),
    "skipped": Look("neutral", "circle-dashed", "not checked"),
}

_HEALTH = {
    "fail": Look("danger", "circle-x", "The doctor found failures"),
    "warn": Look("warning", "triangle-alert", "Nothing failed, but there are warnings"),
    "pass": Look("success", "circle-check", "The doctor found nothing wrong"),
}

_KIND_ICONS = {
    "preview": "eye",
    "repair": "wrench",
    "doctor": "stethoscope",
    "drift": "activity",
    "state": "database",
    "drill": "life-buoy",
}

_LEVELS = {
    "block": Look("danger", "ban", "Blocks"),
    "review": Look("warning", "triangle-alert", "Review"),
    "notice": Look("neutral", "info", "Notice"),
}

_SINCE_PREVIOUS = {
    "new": Look("info", "sparkles", "new since"),
    "different": Look("info", "git-compare", "differs from"),
    "hidden": Look("info", "eye-off", "hidden value differs from"),
}

# The rules that no administrator can configure, and so are not in the catalogue.
_FIXED_RULES = {
    "backend-unlocked": "The backend does not lock its state",
    "output-withheld": "An upstream's output is withheld",
    "plan-errored": "Planning ended with an error",
    "action-invoked": "The plan invokes actions",
    "policy-error": "A policy could not be evaluated",
}


def action_look(action: str) -> Look:
    """An apply's events can name actions that a plan's diff does not have."""
    return ACTIONS.get(action, Look("neutral", "dot", action))


def outcome_look(outcome: str) -> Look:
    return _OUTCOMES[outcome]


def check_look(status: str) -> Look:
    return _CHECKS[status]


def health_look(status: str) -> Look:
    return _HEALTH[status]


def kind_icon(kind: str) -> str:
    return _KIND_ICONS[kind]


def level_look(level: str) -> Look:
    return _LEVELS[level]


def since_look(since: str) -> Look:
    return _SINCE_PREVIOUS[since]


def rule_title(rule: str) -> str:
    if rule in RULES:
        return RULES[rule].title
    if rule.startswith("rego:"):
        return f"Policy “{rule.removeprefix('rego:')}”"
    return _FIXED_RULES.get(rule, rule)


def status_look(status: str) -> Look:
    return Look(*_STATUSES[Status(status)], Status(status).label)
