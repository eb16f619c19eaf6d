from django import template

from apps.console.shared.badge_styles import BadgeStyle
from apps.fleet.readiness.verdicts import Verdict

register = template.Library()

_VERDICTS: dict[str, BadgeStyle] = {
    Verdict.PASS: BadgeStyle("success", "circle-check", Verdict.PASS.label),
    Verdict.FAIL: BadgeStyle("danger", "circle-x", Verdict.FAIL.label),
    Verdict.UNKNOWN: BadgeStyle("warning", "circle-dashed", Verdict.UNKNOWN.label),
    Verdict.NOT_APPLICABLE: BadgeStyle("neutral", "circle-minus", Verdict.NOT_APPLICABLE.label),
}

# Where on the stack an item's evidence is, or its fix. The rest are on the Health tab.
_PLACES = {
    "versioned-state": ("stack-state", "State"),
    "short-lived-credentials": ("stack-cloud-identity", "Cloud identity"),
    "policy": ("stack-policy", "Policy"),
    "human-review": ("stack-runs", "Runs"),
    "approved-plans-only": ("stack-state", "State"),
    "drift-checks": ("stack-drift", "Drift"),
    "recovery-drill": ("stack-state", "State"),
}


@register.filter
def readiness_style(verdict: str) -> BadgeStyle:
    return _VERDICTS[verdict]


@register.filter
def readiness_place(item_id: str) -> tuple[str, str]:
    """A route that takes the stack's name, and what to call it."""
    return _PLACES.get(item_id, ("stack-health", "Health"))
