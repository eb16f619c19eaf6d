from datetime import datetime

from django import template
from django.conf import settings
from django.utils import dateformat, timezone

from apps.approvals.selectors import runs_to_approve
from apps.console.looks import status_look
from apps.runs.models import Job
from apps.stacks.permissions import Access

register = template.Library()
register.filter(status_look)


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
