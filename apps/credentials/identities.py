"""A stack's cloud identity: its roles, the account it expects and its token."""

from typing import TypedDict, Unpack

from django.db import transaction
from django.forms.models import model_to_dict

from apps.accounts.models import Role
from apps.audit.services import changes_between
from apps.core.actor import Actor
from apps.core.errors import Forbidden, Invalid, validate
from apps.credentials.issuer import issuer_start
from apps.credentials.models import CloudIdentity
from apps.stacks.models import Stack
from apps.stacks.permissions import Access
from apps.stacks.services.stacks import stack_lock_as, stack_record


class IdentitySettings(TypedDict, total=False):
    aws_method: str
    plan_role: str
    apply_role: str
    expected_account: str
    token_audience: str
    duration_minutes: int


_ROLES = ("plan_role", "apply_role")


def identity_of(stack: Stack) -> CloudIdentity:
    """Read once for each `stack` object, so a job's fingerprint and credentials agree."""
    return getattr(stack, "cloud_identity", None) or CloudIdentity(stack=stack)


def settings_of(identity: CloudIdentity) -> dict[str, object]:
    return model_to_dict(identity, list(IdentitySettings.__annotations__))


@transaction.atomic
def identity_update(
    *, actor: Actor, stack: Stack, **values: Unpack[IdentitySettings]
) -> CloudIdentity:
    stack = stack_lock_as(actor=actor, role=Role.ADMIN, stack=stack)
    identity = identity_of(stack)
    before = settings_of(identity)
    for name, value in values.items():
        setattr(identity, name, value)
    validate(identity)
    _check_roles(identity)
    changes = changes_between(before, settings_of(identity))
    # The worker would assume any role that trusts it, whichever stack that role was made for.
    lends_worker = identity.aws_method == CloudIdentity.AwsMethod.WORKER
    chooses_roles = changes.keys() & {"aws_method", *_ROLES}
    if lends_worker and chooses_roles and not Access(actor).is_portal_admin:
        raise Forbidden(
            "Only an administrator of the whole portal can choose roles for the worker's own "
            "credentials. Ask one, or assume the roles with the portal's token."
        )
    if changes:
        identity.save()
        if identity.needs_issuer:
            issuer_start(actor=actor)
        stack_record(actor=actor, action="cloud_identity.changed", stack=stack, details=changes)
    return identity


def _check_roles(identity: CloudIdentity) -> None:
    for name in _ROLES:
        if identity.assumes_roles and not getattr(identity, name):
            raise Invalid(
                "Give both roles. With one role for both, unreviewed code could write.", field=name
            )
        if getattr(identity, name) and not identity.assumes_roles:
            raise Invalid("Choose how the roles are assumed, or clear them.", field="aws_method")
