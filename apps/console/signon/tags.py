from django import template
from django.urls import reverse
from django.utils.http import urlencode

from apps.accounts.models import Role, User
from apps.accounts.openings import people_behind
from apps.approvals import confirming
from apps.console.runs.buttons import why_not_proved
from apps.runs.models import Run
from apps.signon.rules import rule_of
from apps.stacks.permissions import Access

register = template.Library()


@register.simple_tag
def confirmation_url(access: Access, run: Run, why_not: str) -> str:
    """Empty unless confirming who they are is all that this person still has to do."""
    environment = run.stack.environment
    if not why_not or why_not != why_not_proved(access.actor, environment):
        return ""
    query = {"next": reverse("run", args=[run.pk])}
    if rule_of(environment).needs_second_factor:
        query["second_factor"] = "1"
    return f"{reverse('account-confirm')}?{urlencode(query)}"


@register.simple_tag
def accounts_to_confirm(access: Access) -> list[User]:
    """Those that this person could confirm."""
    users = list(confirming.unconfirmed_users()) if access.can_anywhere(Role.APPROVER) else []
    if not users or any(user.pk == access.actor.user_id for user in users):
        return []
    behind_actor = people_behind(access.actor)
    return [user for user in users if not confirming.why_not_confirm(user, behind_actor)]
