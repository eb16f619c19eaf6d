"""Roles that hold across the whole portal."""

from typing import Any

from django.db.models import QuerySet

from apps.accounts.models import GlobalGrant, Grant, Role
from apps.core.actor import Actor
from apps.core.errors import Forbidden
from apps.core.queries import built_once


def global_roles(actor: Actor) -> frozenset[str]:
    if actor.user_id is None:
        return frozenset({Role.ADMIN})
    return frozenset(role for (role,) in _roles_of(actor.user_id))


@built_once
def _roles_of(user_id: int) -> QuerySet[GlobalGrant, Any]:
    return GlobalGrant.objects.filter(Grant.held_by(user_id)).order_by().values_list("role")


def require_portal_admin(actor: Actor) -> None:
    if Role.ADMIN not in global_roles(actor):
        raise Forbidden("Only an administrator of the whole portal can do this.")
