from django import template
from django.utils.safestring import SafeString

from apps.console.drift.badge_styles import drift_style
from apps.console.shared.badge_styles import BadgeStyle
from apps.console.shared.badges import pill
from apps.drift.selectors import DriftSummary

register = template.Library()
register.filter(drift_style)

_OVERDUE = BadgeStyle("warning", "clock-alert", "Overdue")


@register.simple_tag
def overdue_badge() -> SafeString:
    return pill(_OVERDUE)


@register.filter
def drift_badges(summary: DriftSummary) -> SafeString:
    overdue = overdue_badge() if summary.is_overdue else ""
    return SafeString(f"{pill(drift_style(summary.status))} {overdue}")
