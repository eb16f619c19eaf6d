"""The colour, icon and word for how a stack stands, and for each answer to an incident."""

from django import template
from django.utils.safestring import SafeString

from apps.console.shared.badge_styles import BadgeStyle, Tone
from apps.console.shared.badges import pill
from apps.drift.models import DriftStatus, Outcome, Triage
from apps.drift.selectors import DriftSummary

register = template.Library()

_OVERDUE = BadgeStyle("warning", "clock-alert", "Overdue")

_WORDS = dict(DriftStatus.choices + Outcome.choices + Triage.choices)

_STYLES: dict[str, tuple[Tone, str]] = {
    DriftStatus.IN_SYNC: ("success", "circle-check"),
    DriftStatus.DRIFTED: ("warning", "triangle-alert"),
    DriftStatus.UNAPPLIED: ("info", "git-merge"),
    DriftStatus.ASSERTION_FAILED: ("danger", "circle-alert"),
    DriftStatus.CHECK_FAILED: ("danger", "circle-x"),
    DriftStatus.UNKNOWN: ("neutral", "circle-dashed"),
    Outcome.INFORMATIONAL: ("success", "info"),
    Triage.KEEP: ("info", "pin"),
    Triage.REVERT: ("purple", "undo-2"),
    Triage.MANAGED_ELSEWHERE: ("neutral", "bell-off"),
    Triage.OWNERSHIP_CONFLICT: ("danger", "split"),
}


@register.filter
def drift_style(name: str) -> BadgeStyle:
    return BadgeStyle(*_STYLES[name], _WORDS[name])


@register.simple_tag
def overdue_badge() -> SafeString:
    return pill(_OVERDUE)


@register.filter
def drift_badges(summary: DriftSummary) -> SafeString:
    overdue = overdue_badge() if summary.is_overdue else ""
    return SafeString(f"{pill(drift_style(summary.status))} {overdue}")
