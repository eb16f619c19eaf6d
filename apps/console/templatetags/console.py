import re
from datetime import datetime
from functools import cache
from itertools import zip_longest

from django import template
from django.conf import settings
from django.utils import dateformat, timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from lucide.templatetags.lucide import lucide

from apps.approvals.quorum import approvals_required
from apps.approvals.selectors import runs_to_approve
from apps.console import looks
from apps.console.pages.buttons import why_not_plan
from apps.console.pages.review.lines import diff_lines
from apps.doctor.selectors import examination_of
from apps.runs.models import Job
from apps.stacks.permissions import Access

register = template.Library()
register.filter(looks.status_look)
register.filter(looks.action_look)
register.filter(looks.outcome_look)
register.filter(looks.check_look)
register.filter(looks.health_look)
register.filter(looks.kind_icon)
register.filter(looks.level_look)
register.filter(looks.since_look)
register.filter(looks.rule_title)
register.filter(approvals_required)
register.filter(diff_lines)
register.filter(examination_of)
register.simple_tag(why_not_plan)


@register.simple_tag
@cache
def icon(name: str) -> str:
    """Lucide builds the SVG anew at each call, and a long page has a hundred of them."""
    return lucide(name, size=24, aria_hidden="true", **{"class": f"icon icon-{name}"})


@register.simple_tag
def approvals_waiting(access: Access) -> int:
    return runs_to_approve(access).count()


@register.simple_tag
def sandbox_is_off() -> bool:
    """Workers have settings of their own, so the latest job's word counts too."""
    if settings.SANDBOX == "none":
        return True
    # Sorting every job by claim time would scan the table on each page.
    recent = Job.objects.exclude(claimed_at=None).order_by("-pk")[:20]
    claims = list(recent.values_list("claimed_at", "sandboxed"))
    return bool(claims) and not max(claims)[1]


@register.filter(expects_localtime=True)
def ago(moment: datetime) -> str:
    minutes = int((timezone.now() - moment).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{minutes} min ago"
    if minutes < 48 * 60:
        return f"{minutes // 60} h ago"
    if minutes < 14 * 24 * 60:
        return f"{minutes // (24 * 60)} days ago"
    return dateformat.format(moment, "j M Y")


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
def counts(summary: dict[str, int]) -> list[tuple[looks.Look, int]]:
    return [(look, summary[name]) for name, look in looks.ACTIONS.items() if summary.get(name)]


@register.filter
def authors(commits: list[dict[str, str]]) -> list[str]:
    return list(dict.fromkeys(commit["author_name"] for commit in commits))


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
