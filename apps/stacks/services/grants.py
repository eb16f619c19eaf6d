from django.db import transaction

from apps.accounts.models import Role, Team, User
from apps.audit.services import event_record
from apps.core.actor import Actor
from apps.core.errors import validate
from apps.stacks.models import Environment, ScopedGrant, Stack
from apps.stacks.permissions import Access


@transaction.atomic
def scoped_grant_create(
    *,
    actor: Actor,
    role: Role,
    scope: Environment | Stack,
    user: User | None = None,
    team: Team | None = None,
) -> ScopedGrant:
    Access(actor).require(Role.ADMIN, scope)
    grant = ScopedGrant(role=role, user=user, team=team)
    if isinstance(scope, Stack):
        grant.stack = scope
    else:
        grant.environment = scope
    validate(grant)
    if existing := scope.grants.filter(role=role, user=user, team=team).first():
        return existing
    grant.save()
    _record(actor, "role.granted", grant)
    return grant


@transaction.atomic
def scoped_grant_revoke(*, actor: Actor, grant: ScopedGrant) -> None:
    scope = grant.stack or grant.environment
    assert scope is not None
    Access(actor).require(Role.ADMIN, scope)
    grant.delete()
    _record(actor, "role.revoked", grant)


def _record(actor: Actor, action: str, grant: ScopedGrant) -> None:
    event_record(
        actor=actor,
        action=action,
        subject=str(grant),
        stack=grant.stack.slug if grant.stack else "",
        details={"on": grant.scope, **grant.change(held=action == "role.granted")},
    )
