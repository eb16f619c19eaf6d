from django import template

from apps.console.shared.badge_styles import Look, outcome_look
from apps.verification.applied import tally_of
from apps.verification.models import Verification
from apps.verification.selectors import report_of

Verdict = Verification.Verdict

_VERDICTS: dict[str, Look] = {
    Verdict.VERIFIED: Look("success", "shield-check", Verdict.VERIFIED.label),
    Verdict.UNVERIFIED: Look("neutral", "shield-off", Verdict.UNVERIFIED.label),
    Verdict.FAILED: Look("danger", "shield-x", Verdict.FAILED.label),
}

register = template.Library()
register.filter(report_of)
register.filter(tally_of)


@register.filter
def verdict_look(verdict: str) -> Look:
    return _VERDICTS[verdict or Verdict.UNVERIFIED]


@register.filter
def applied_look(status: str) -> Look:
    if status == "unconfirmed":
        return Look("neutral", "circle-ellipsis", "unconfirmed")
    return outcome_look(status)
