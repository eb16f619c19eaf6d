"""The colour, icon and word for how a stack stands, and for each answer to an incident."""

from apps.console.shared.badge_styles import BadgeStyle, Tone
from apps.drift.models import DriftStatus, Outcome, Triage

_WORDS = dict(DriftStatus.choices + Outcome.choices + Triage.choices)

_STYLES: dict[str, tuple[Tone, str]] = {
    DriftStatus.IN_SYNC: ("success", "circle-check"),
    DriftStatus.DRIFTED: ("warning", "triangle-alert"),
    DriftStatus.UNAPPLIED: ("info", "git-merge"),
    DriftStatus.CHECK_FAILED: ("danger", "circle-x"),
    DriftStatus.UNKNOWN: ("neutral", "circle-dashed"),
    Outcome.INFORMATIONAL: ("success", "info"),
    Triage.KEEP: ("info", "pin"),
    Triage.REVERT: ("purple", "undo-2"),
    Triage.MANAGED_ELSEWHERE: ("neutral", "bell-off"),
    Triage.OWNERSHIP_CONFLICT: ("danger", "split"),
}


def drift_style(name: str) -> BadgeStyle:
    return BadgeStyle(*_STYLES[name], _WORDS[name])
