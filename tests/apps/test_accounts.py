from datetime import datetime, timedelta

import pytest
import time_machine

from apps.accounts import passwords
from apps.accounts.models import ApiToken, Role, Team, User
from apps.accounts.permissions import global_roles
from apps.accounts.services import (
    global_grant_create,
    global_grant_revoke,
    team_save,
    user_create,
    user_update,
)
from apps.accounts.tokens import token_create, token_revoke, token_user
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL
from apps.core.errors import Conflict, Forbidden, Invalid, NotFound
from tests.support.cast import PASSWORD, make_user


def deactivate(user):
    return user_update(
        actor=SERVER_SHELL,
        user=user,
        username=user.username,
        full_name="",
        email="",
        is_active=False,
    )


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"username": "ADMIN"}, "Another user has this username"),
        ({"username": "two words"}, "valid username"),
        ({"username": "new", "email": "nowhere"}, "valid email"),
        ({"username": "new", "full_name": "a\0b"}, "NUL"),
        ({"username": "new", "password": "short"}, "at least 10 characters"),
        ({"username": "new", "password": PASSWORD, "is_service": True}, "has no password"),
    ],
)
def test_a_bad_user_is_refused_with_the_cause(cast, values, cause):
    before = User.objects.count(), Event.objects.count()
    with pytest.raises(Invalid, match=cause):
        user_create(actor=cast.admin.actor, **values)
    assert (User.objects.count(), Event.objects.count()) == before


def test_only_a_portal_admin_manages_people(cast):
    actor = cast.approver1.actor
    with pytest.raises(Forbidden):
        user_create(actor=actor, username="friend")
    with pytest.raises(Forbidden):
        team_save(actor=actor, name="friends", members=[])
    with pytest.raises(Forbidden):
        global_grant_create(actor=actor, role=Role.ADMIN, user=cast.approver1)
    with pytest.raises(Forbidden):
        passwords.password_token_create(actor=actor, user=cast.admin)


def test_the_last_administrator_stays_even_beside_a_service_account(cast):
    make_user("robot", Role.ADMIN, is_service=True)
    with pytest.raises(Conflict, match="without an administrator"):
        deactivate(cast.admin)
    with pytest.raises(Conflict, match="without an administrator"):
        global_grant_revoke(actor=cast.admin.actor, grant=cast.admin.globalgrants.get())
    assert global_roles(cast.admin.actor) == {Role.ADMIN}


def test_the_last_administrator_cannot_leave_the_team_that_makes_them_one(cast):
    team = team_save(actor=SERVER_SHELL, name="platform", members=[cast.admin])
    global_grant_create(actor=SERVER_SHELL, role=Role.ADMIN, team=team)
    global_grant_revoke(actor=cast.admin.actor, grant=cast.admin.globalgrants.get())
    with pytest.raises(Conflict, match="without an administrator"):
        team_save(actor=cast.admin.actor, team=team, name="platform", members=[])
    assert list(Team.objects.get().members.all()) == [cast.admin]


def test_a_deactivated_user_loses_roles_and_tokens(cast):
    team = team_save(actor=SERVER_SHELL, name="platform", members=[cast.viewer])
    global_grant_create(actor=SERVER_SHELL, role=Role.OPERATOR, team=team)
    token = token_create(actor=cast.viewer.actor, user=cast.viewer, name="laptop")
    assert global_roles(cast.viewer.actor) == {Role.VIEWER, Role.OPERATOR}
    deactivate(cast.viewer)
    assert not global_roles(cast.viewer.actor)
    assert token_user(token) is None


def test_a_token_is_stored_as_a_hash_and_works_until_revoked(cast):
    token = token_create(actor=cast.viewer.actor, user=cast.viewer, name="laptop")
    assert token not in str([*ApiToken.objects.values(), *Event.objects.values()])
    with pytest.raises(Forbidden):
        token_revoke(actor=cast.outsider.actor, token=ApiToken.objects.get())
    assert token_user(token) == cast.viewer
    token_revoke(actor=cast.admin.actor, token=ApiToken.objects.get())
    assert token_user(token) is None


def test_an_administrator_cannot_hold_another_persons_token(cast):
    with pytest.raises(Forbidden, match="their own API tokens"):
        token_create(actor=cast.admin.actor, user=cast.approver1, name="borrowed")


def test_a_password_link_lasts_three_days(cast):
    token = passwords.password_token_create(actor=cast.admin.actor, user=cast.viewer)
    assert passwords.password_token_user(user_id=cast.viewer.pk, token=token) == cast.viewer
    with (
        time_machine.travel(datetime.now().astimezone() + timedelta(days=3, hours=2)),
        pytest.raises(NotFound, match="expired"),
    ):
        passwords.password_token_user(user_id=cast.viewer.pk, token=token)
