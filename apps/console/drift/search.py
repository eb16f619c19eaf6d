"""The filters on incidents, which the fleet's page and the API share."""

from django.db.models import Q, QuerySet

from apps.drift.models import Incident
from apps.drift.selectors import incidents_visible, open_incidents
from apps.stacks.permissions import Access

UNTRIAGED = "none"

LOOKUPS = {
    "environment": "stack__environment__slug",
    "team": "stack__owner_team__name",
    "owner": "assignee__username",
    "stack": "stack__slug",
}


def incidents_matching(
    access: Access, *, state: str, triage: str | None, mine: bool, **names: str
) -> QuerySet[Incident]:
    """Open ones come oldest first, and closed ones most recently closed first."""
    if state == "closed":
        incidents = incidents_visible(access).exclude(closed_at=None).order_by("-closed_at", "-pk")
    else:
        incidents = open_incidents(access)
    if triage:
        incidents = incidents.filter(triage="" if triage == UNTRIAGED else triage)
    if mine:
        me = access.actor.user_id
        of_my_teams = access.stacks().filter(owner_team__members=me)
        incidents = incidents.filter(Q(assignee=me) | Q(assignee=None, stack__in=of_my_teams))
    return incidents.filter(**{LOOKUPS[name]: value for name, value in names.items() if value})
