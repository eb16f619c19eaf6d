from django import template

from apps.console.shared.badge_styles import BadgeStyle, outcome_style
from apps.verification.models import Verification

Verdict = Verification.Verdict

_VERDICTS: dict[str, BadgeStyle] = {
    Verdict.VERIFIED: BadgeStyle("success", "shield-check", Verdict.VERIFIED.label),
    Verdict.UNVERIFIED: BadgeStyle("neutral", "shield-off", Verdict.UNVERIFIED.label),
    Verdict.FAILED: BadgeStyle("danger", "shield-x", Verdict.FAILED.label),
}

register = template.Library()


@register.filter
def verdict_style(verdict: str) -> BadgeStyle:
    return _VERDICTS[verdict or Verdict.UNVERIFIED]


@register.filter
def applied_style(status: str) -> BadgeStyle:
    if status == "unconfirmed":
        return BadgeStyle("neutral", "circle-ellipsis", "unconfirmed")
    return outcome_style(status)
