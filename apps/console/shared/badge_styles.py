"""The colour, icon and word for each state. Colour is never the only signal."""

from typing import Literal, NamedTuple

from apps.runs.lifecycle import Status
from apps.verification.models import Verification
from iacportal.tf.policy.rules import RULES

Tone = Literal["neutral", "info", "success", "warning", "danger", "purple"]


class BadgeStyle(NamedTuple):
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
    "replace": BadgeStyle("purple", "refresh-cw", "replace"),
    "delete": BadgeStyle("danger", "minus", "destroy"),
    "forget": BadgeStyle("warning", "unlink", "forget"),
    "update": BadgeStyle("warning", "pencil", "update"),
    "create": BadgeStyle("success", "plus", "create"),
    "import": BadgeStyle("info", "import", "import"),
    "move": BadgeStyle("info", "move-right", "move"),
    "read": BadgeStyle("neutral", "eye", "read"),
}

# For a job's steps, an apply's resources and the gate's checks.
_OUTCOMES = {
    "pending": BadgeStyle("neutral", "circle-dashed", "waiting"),
    "running": BadgeStyle("info", "loader-circle", "in progress"),
    "cut_short": BadgeStyle("warning", "circle-alert", "cut short"),
    "not_started": BadgeStyle("neutral", "circle-dashed", "not started"),
    "done": BadgeStyle("success", "circle-check", "done"),
    "failed": BadgeStyle("danger", "circle-x", "failed"),
    "pass": BadgeStyle("success", "circle-check", "passed"),
    "fail": BadgeStyle("danger", "circle-x", "not met"),
}

_CHECKS = {
    "fail": BadgeStyle("danger", "circle-x", "failed"),
    "warn": BadgeStyle("warning", "triangle-alert", "warning"),
    "note": BadgeStyle("info", "info", "note"),
    "pass": BadgeStyle("success", "circle-check", "passed"),
    "skipped": BadgeStyle("neutral", "circle-dashed", "not checked"),
}

_HEALTH = {
    "fail": BadgeStyle("danger", "circle-x", "The doctor found failures"),
    "warn": BadgeStyle("warning", "triangle-alert", "Nothing failed, but there are warnings"),
    "pass": BadgeStyle("success", "circle-check", "The doctor found nothing wrong"),
}

_LEVELS = {
    "block": BadgeStyle("danger", "ban", "Blocks"),
    "review": BadgeStyle("warning", "triangle-alert", "Review"),
    "notice": BadgeStyle("neutral", "info", "Notice"),
}

_SINCE_PREVIOUS = {
    "new": BadgeStyle("info", "sparkles", "new since"),
    "different": BadgeStyle("info", "git-compare", "differs from"),
    "hidden": BadgeStyle("info", "eye-off", "hidden value differs from"),
}

# The rules that no administrator can configure, and so are not in the catalogue.
_FIXED_RULES = {
    "backend-unlocked": "The backend does not lock its state",
    "output-withheld": "An upstream's output is withheld",
    "mock-outputs": "The plan rests on mock outputs",
    "upstream-undeclared": "A dependency is no upstream",
    "hook-run": "Hooks that ran with the plan",
    "hook-skipped": "Hooks that the apply will not run",
    "plan-errored": "Planning ended with an error",
    "action-invoked": "The plan invokes actions",
    "policy-error": "A policy could not be evaluated",
}


def action_style(action: str) -> BadgeStyle:
    """An apply's events can name actions that a plan's diff does not have."""
    return ACTIONS.get(action, BadgeStyle("neutral", "dot", action))


def outcome_style(outcome: str) -> BadgeStyle:
    return _OUTCOMES[outcome]


def check_style(status: str) -> BadgeStyle:
    return _CHECKS[status]


def health_style(status: str) -> BadgeStyle:
    return _HEALTH[status]


def level_style(level: str) -> BadgeStyle:
    return _LEVELS[level]


def since_style(since: str) -> BadgeStyle:
    return _SINCE_PREVIOUS[since]


def rule_title(rule: str) -> str:
    if rule in RULES:
        return RULES[rule].title
    if rule.startswith("rego:"):
        return f"Policy “{rule.removeprefix('rego:')}”"
    return _FIXED_RULES.get(rule, rule)


def status_style(status: str, verdict: str | None = None) -> BadgeStyle:
    """An applied plan's `verdict` takes the place of its status, if it is a failure."""
    if verdict == Verification.Verdict.FAILED:
        return BadgeStyle("danger", "shield-x", Verification.Verdict.FAILED.label)
    return BadgeStyle(*_STATUSES[Status(status)], Status(status).label)
