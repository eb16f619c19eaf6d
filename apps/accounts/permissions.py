"""Roles that hold across the whole portal, and what a token's scope leaves of a role."""

from apps.accounts.models import GlobalGrant, Grant, Role, roles_that_give
from apps.core.actor import UNSCOPED, Actor, Scope
from apps.core.errors import Forbidden


def global_roles(actor: Actor) -> frozenset[str]:
    if actor.scope.names_places:
        return frozenset()
    if actor.user_id is None:
        return frozenset({Role.ADMIN})
    held = GlobalGrant.objects.filter(Grant.held_by(actor.user_id)).order_by().values_list("role")
    return frozenset(role for (granted,) in held for role in usable_roles(granted, actor.scope))


def usable_roles(granted: str, scope: Scope) -> frozenset[str]:
    """What both the granted role and the scope give. Every role gives `viewer`."""
    if _allows(scope, Role(granted)):
        return frozenset({granted})
    return scope.roles if granted == Role.ADMIN else frozenset({Role.VIEWER})


def require_portal_admin(actor: Actor) -> None:
    if Role.ADMIN not in global_roles(actor):
        raise Forbidden("Only an administrator of the whole portal can do this.")


def require_unscoped(actor: Actor) -> None:
    """For what belongs to the user and takes no role, so that no scope could allow it."""
    if actor.scope != UNSCOPED:
        raise Forbidden(
            "A token with a scope cannot do this. Use the portal's pages, or a token without one.",
            code="scoped_token",
        )


def require_scope_allows(actor: Actor, role: Role) -> None:
    """For undoing what was done in a role, which a user may do even after losing it."""
    if not _allows(actor.scope, role):
        raise Forbidden(f"This token's scope lacks the {role.value} role.", code="scoped_token")


def _allows(scope: Scope, role: Role) -> bool:
    return not scope.roles or not scope.roles.isdisjoint(roles_that_give(role))
