"""Roles that hold across the whole portal."""

from apps.accounts.models import GlobalGrant, Grant, Role
from apps.core.actor import Actor
from apps.core.errors import Forbidden


def global_roles(actor: Actor) -> frozenset[str]:
    if actor.user_id is None:
        return frozenset({Role.ADMIN})
    grants = GlobalGrant.objects.filter(Grant.held_by(actor.user_id)).order_by()
    return frozenset(grants.values_list("role", flat=True))


def require_portal_admin(actor: Actor) -> None:
    if Role.ADMIN not in global_roles(actor):
        raise Forbidden("Only an administrator of the whole portal can do this.")
