"""Managing users, teams and portal-wide roles, and recording sign-ins."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q

from apps.accounts.models import GlobalGrant, Role, Team, User
from apps.accounts.openings import openers
from apps.accounts.permissions import require_portal_admin
from apps.accounts.tokens import tokens_end
from apps.audit.services import changes_between, event_record
from apps.core.actor import PORTAL, Actor
from apps.core.errors import Conflict, Invalid, validate


@transaction.atomic
def user_create(
    *,
    actor: Actor,
    username: str,
    full_name: str = "",
    email: str = "",
    is_service: bool = False,
    password: str = "",
) -> User:
    """Without a password, the person chooses one through a one-time link."""
    require_portal_admin(actor)
    user = User(username=username, full_name=full_name, email=email, is_service=is_service)
    user.email_set_by = openers(actor, user)
    if password:
        set_checked_password(user, password)
    else:
        user.set_unusable_password()
    validate(user)
    user.save()
    event_record(actor=actor, action="user.created", subject=username, details=_profile(user))
    return user


@transaction.atomic
def user_update(
    *, actor: Actor, user: User, username: str, full_name: str, email: str, is_active: bool
) -> User:
    require_portal_admin(actor)
    _lock_administrators()
    user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    before, addresses = _profile(user), user.addresses
    is_leaving = user.is_active and not is_active
    if email.lower() != user.email.lower():
        user.email_set_by = openers(actor, user)
    user.username, user.full_name, user.email = username, full_name, email
    user.is_active = is_active
    # A new address must not make the author of a commit an outsider to it.
    user.addresses_keep(addresses - user.addresses)
    validate(user)
    user.save()
    _require_an_administrator()
    if is_leaving:
        user.sessions_end()
        _links_end(user)
        tokens_end(actor=actor, user=user)
    if changes := changes_between(before, _profile(user)):
        event_record(actor=actor, action="user.changed", subject=username, details=changes)
    return user


def set_checked_password(user: User, password: str) -> None:
    if user.is_service:
        raise Invalid("A service account has no password. It uses API tokens.", field="password")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages), field="password") from None
    user.set_password(password)


@transaction.atomic
def team_save(
    *, actor: Actor, name: str, members: Iterable[User], team: Team | None = None
) -> Team:
    require_portal_admin(actor)
    with keeping_an_administrator():
        before = _roster(Team.objects.get(pk=team.pk)) if team else {}
        team = team or Team()
        team.name = name
        validate(team)
        team.save()
        team.members.set(members)
    if changes := changes_between(before, _roster(team)):
        action = "team.changed" if before else "team.created"
        event_record(actor=actor, action=action, subject=name, details=changes)
    return team


@transaction.atomic
def global_grant_create(
    *, actor: Actor, role: Role, user: User | None = None, team: Team | None = None
) -> GlobalGrant:
    require_portal_admin(actor)
    grant = GlobalGrant(role=role, user=user, team=team)
    validate(grant)
    if existing := GlobalGrant.objects.filter(role=role, user=user, team=team).first():
        return existing
    grant.save()
    details = {"on": "portal", **grant.change(held=True)}
    event_record(actor=actor, action="role.granted", subject=str(grant), details=details)
    return grant


@transaction.atomic
def global_grant_revoke(*, actor: Actor, grant: GlobalGrant) -> None:
    require_portal_admin(actor)
    _lock_administrators()
    grant.delete()
    _require_an_administrator()
    details = {"on": "portal", **grant.change(held=False)}
    event_record(actor=actor, action="role.revoked", subject=str(grant), details=details)


@contextmanager
def keeping_an_administrator() -> Iterator[None]:
    """Refuses a change that removes the last one. Use it inside a transaction."""
    had_administrator = _lock_administrators()
    yield
    if had_administrator:
        _require_an_administrator()


def sign_in_record(*, user: User, method: str, second_factor: bool = False) -> None:
    details = {"method": method, "second_factor": second_factor}
    event_record(actor=user.actor, action="user.signed_in", subject=user.username, details=details)


def sign_out_record(*, user: User) -> None:
    event_record(actor=user.actor, action="user.signed_out", subject=user.username)


def sign_in_failure_record(*, username: str) -> None:
    """An unknown name is left out: it is often a password typed into the wrong box."""
    user = User.objects.filter(username__iexact=username).first()
    subject = user.username if user else "an unknown user"
    event_record(actor=PORTAL, action="user.sign_in_failed", subject=subject)


def _lock_administrators() -> bool:
    """Keeps two administrators from removing each other at the same moment."""
    return bool(GlobalGrant.objects.select_for_update().filter(role=Role.ADMIN).order_by("pk"))


def _require_an_administrator() -> None:
    is_admin = Q(globalgrants__role=Role.ADMIN) | Q(teams__globalgrants__role=Role.ADMIN)
    if not User.objects.filter(is_admin, is_active=True, is_service=False).exists():
        raise Conflict("This would leave the portal without an administrator. Add another first.")


def _links_end(leaver: User) -> None:
    """Their own password link, and those that they made for others and may have kept."""
    links = User.objects.exclude(link_made_by=[]).values_list("pk", "link_made_by")
    ended = [leaver.pk, *(pk for pk, makers in links if leaver.pk in makers)]
    User.objects.filter(pk__in=ended).update(link_key=secrets.token_hex(16))


def _profile(user: User) -> dict[str, object]:
    names = ("username", "full_name", "email", "is_active", "is_service")
    return {name: getattr(user, name) for name in names}


def _roster(team: Team) -> dict[str, object]:
    return {"name": team.name, "members": [user.username for user in team.members.all()]}
