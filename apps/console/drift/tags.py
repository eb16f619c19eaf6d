from django import template
from django.utils.safestring import SafeString

from apps.console.drift.badge_styles import drift_look
from apps.console.shared.badge_styles import Look
from apps.console.shared.badges import pill
from apps.drift.models import Incident
from apps.drift.selectors import Standing, result_of, standing_of
from apps.runs.models import Run

register = template.Library()
register.filter(drift_look)
register.filter("drift_result", result_of)
register.filter("drift_standing", standing_of)

_INCIDENTS_NAMED = 10
_OVERDUE = Look("warning", "clock-alert", "Overdue")


@register.simple_tag
def overdue_mark() -> SafeString:
    return pill(_OVERDUE)


@register.filter
def drift_marks(standing: Standing) -> SafeString:
    overdue = overdue_mark() if standing.is_overdue else ""
    return SafeString(f"{pill(drift_look(standing.status))} {overdue}")


@register.filter
def incidents_last_seen(run: Run) -> list[Incident]:
    return list(Incident.objects.filter(stack=run.stack_id, run=run)[:_INCIDENTS_NAMED])
