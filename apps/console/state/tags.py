from django import template

from apps.console.shared.badge_styles import Look
from apps.drills.selectors import drill_of
from apps.plans.selectors import generated_config_of

register = template.Library()
register.filter(drill_of)
register.filter(generated_config_of)

_DRILLS = {
    "matches": Look("success", "circle-check", "Matches reality"),
    "incomplete": Look("warning", "triangle-alert", "Matches, but incomplete"),
    "differs": Look("danger", "circle-x", "Differs from reality"),
    "failed": Look("danger", "circle-x", "Drill failed"),
}

_DIFFERENCES = {
    "added": Look("success", "plus", "added"),
    "changed": Look("warning", "pencil", "changed"),
    "removed": Look("danger", "minus", "removed"),
}


@register.filter
def drill_look(outcome: str) -> Look:
    return _DRILLS[outcome]


@register.filter
def difference_look(action: str) -> Look:
    return _DIFFERENCES[action]
