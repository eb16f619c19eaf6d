from django import template

from apps.console.shared.badge_styles import BadgeStyle

register = template.Library()

_DRILLS = {
    "matches": BadgeStyle("success", "circle-check", "Matches reality"),
    "incomplete": BadgeStyle("warning", "triangle-alert", "Matches, but incomplete"),
    "differs": BadgeStyle("danger", "circle-x", "Differs from reality"),
    "failed": BadgeStyle("danger", "circle-x", "Drill failed"),
}

_DIFFERENCES = {
    "added": BadgeStyle("success", "plus", "added"),
    "changed": BadgeStyle("warning", "pencil", "changed"),
    "removed": BadgeStyle("danger", "minus", "removed"),
}


@register.filter
def drill_style(outcome: str) -> BadgeStyle:
    return _DRILLS[outcome]


@register.filter
def difference_style(action: str) -> BadgeStyle:
    return _DIFFERENCES[action]
