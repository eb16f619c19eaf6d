from django import template

from apps.console.shared.badge_styles import Look
from apps.fleet.readiness.verdicts import Verdict

register = template.Library()

_VERDICTS: dict[str, Look] = {
    Verdict.PASS: Look("success", "circle-check", Verdict.PASS.label),
    Verdict.FAIL: Look("danger", "circle-x", Verdict.FAIL.label),
    Verdict.UNKNOWN: Look("warning", "circle-dashed", Verdict.UNKNOWN.label),
    Verdict.NOT_APPLICABLE: Look("neutral", "circle-minus", Verdict.NOT_APPLICABLE.label),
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
def readiness_look(verdict: str) -> Look:
    return _VERDICTS[verdict]


@register.filter
def readiness_place(item_id: str) -> tuple[str, str]:
    """A route that takes the stack's name, and what to call it."""
    return _PLACES.get(item_id, ("stack-health", "Health"))
