import re
from itertools import zip_longest

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.console.shared import badge_styles, badges, planning_again
from apps.console.shared.badges import ago, icon
from apps.console.shared.buttons import why_not_plan

_SECTIONS = {
    "audit": "governance",
    "batches": "stacks",
    "dependencies": "stacks",
    "freezes": "approvals",
    "pull-requests": "stacks",
    "runs": "stacks",
}

register = template.Library()
register.filter(badge_styles.status_style)
register.filter(badge_styles.action_style)
register.filter(badge_styles.check_style)
register.filter(badge_styles.health_style)
register.filter(badge_styles.level_style)
register.filter(badge_styles.since_style)
register.filter(badge_styles.rule_title)
register.filter("ago", ago, expects_localtime=True)
register.filter(badges.count_badges)
register.filter(badges.environment_badge)
register.filter(badges.kind_badges)
register.filter(badges.outcome_badge)
register.filter(badges.pill)
register.filter(badges.status_badge)
register.filter(badges.time_badge)
register.filter(planning_again.again_label)
register.filter(planning_again.plan_form_address)
register.simple_tag(icon)
register.simple_tag(why_not_plan)


@register.filter
def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


@register.filter
def percent(share: float) -> str:
    """Rounding never hides the one failure, or the one success."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


@register.filter
def with_code(message: str) -> SafeString:
    """Sets what a message has between backticks as code."""
    parts = re.split(r"`([^`]+)`", message)
    return format_html_join(
        "",
        "{}{}",
        (
            (text, format_html("<code>{}</code>", code) if code else "")
            for text, code in zip_longest(parts[::2], parts[1::2])
        ),
    )


@register.filter
def section_of(path: str) -> str:
    """The main navigation's tab for a page."""
    first = path.split("/")[1]
    return _SECTIONS.get(first, first)
