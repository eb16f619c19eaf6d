"""The same people and environments for every test."""

from dataclasses import dataclass

from apps.accounts.models import Role, User
from apps.accounts.services import global_grant_create, user_create
from apps.core.actor import SERVER_SHELL
from apps.stacks.models import Environment
from apps.stacks.services.environments import environment_save

PASSWORD = "a long made-up password"


@dataclass
class Cast:
    admin: User
    requester: User
    approver1: User
    approver2: User
    viewer: User
    outsider: User
    dev: Environment
    prod: Environment


def make_user(username, *roles, **fields):
    fields.setdefault("password", "" if fields.get("is_service") else PASSWORD)
    user = user_create(
        actor=SERVER_SHELL, username=username, email=f"{username}@example.com", **fields
    )
    for role in roles:
        global_grant_create(actor=SERVER_SHELL, role=role, user=user)
    return user


def make_cast():
    return Cast(
        admin=make_user("admin", Role.ADMIN),
        requester=make_user("requester", Role.OPERATOR),
        approver1=make_user("approver1", Role.APPROVER),
        approver2=make_user("approver2", Role.APPROVER),
        viewer=make_user("viewer", Role.VIEWER),
        outsider=make_user("outsider"),
        dev=environment_save(actor=SERVER_SHELL, slug="dev", required_approvals=1),
        prod=environment_save(actor=SERVER_SHELL, slug="prod", is_production=True),
    )
