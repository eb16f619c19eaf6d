"""Tokens, sessions and links from before the portal knew who made them."""

import json

import pytest
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.tokens import default_token_generator
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from apps.accounts.models import ApiToken, Opening, User
from apps.accounts.passwords import password_token_user
from apps.runs.models import Run

BEFORE = [
    ("accounts", "0002_token_scope_and_expiry"),
    ("runs", "0005_index_disorderly_applies"),
]


@pytest.mark.django_db
def test_makers_are_found_and_leavers_keep_nothing():
    executor = MigrationExecutor(connection)
    latest = executor.loader.graph.leaf_nodes()
    executor.migrate(BEFORE)
    loader = MigrationExecutor(connection).loader
    old = loader.project_state(list(loader.applied_migrations)).apps

    def create(model, **values):
        return old.get_model(model).objects.create(**values)

    def token(name, user, maker=None, **values):
        made = create("accounts.ApiToken", name=name, hash=name, user=user, **values)
        create(
            "audit.Event",
            sequence=made.pk,
            time=timezone.now(),
            action="token.created",
            actor_user_id=maker and maker.pk,
            details_json=json.dumps({"name": name}),
            hash=name,
        )
        return made

    ann = create("accounts.User", username="ann")
    leaver = create("accounts.User", username="leaver", is_active=False)
    robot = create("accounts.User", username="robot", is_service=True)
    token("child", robot, robot, parent=token("on the page", robot, ann))
    token("shell", robot)
    token("left behind", robot, leaver, parent=token("laptop", leaver, leaver))
    stack = create(
        "stacks.Stack",
        slug="web",
        environment=create("stacks.Environment", slug="prod"),
        repository=create("stacks.Repository", name="infra", url="https://git.example.com/infra"),
    )
    asked = {"requester": robot, "requester_is_person": False, "required_approvals": 2}
    for status in ("needs_approval", "approved"):
        create("runs.Run", stack=stack, status=status, **asked)
    connection.check_constraints()

    MigrationExecutor(connection).migrate(latest)
    live = ApiToken.objects.filter(revoked_at=None)
    assert dict(live.values_list("name", "makers__username")) == {
        "on the page": "ann",
        "child": "ann",
        "shell": None,
    }
    barred = dict(Run.objects.values_list("status", "co_requesters__username"))
    assert barred == {"needs_approval": "ann", "approved": None}
    assert not Opening.objects.exists()
    ann, leaver = User.objects.get(username="ann"), User.objects.get(username="leaver")
    assert ann.get_session_auth_hash() == AbstractBaseUser.get_session_auth_hash(ann)
    assert leaver.get_session_auth_hash() != AbstractBaseUser.get_session_auth_hash(leaver)
    assert password_token_user(user_id=ann.pk, token=default_token_generator.make_token(ann)) == ann
