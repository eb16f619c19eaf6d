from dataclasses import replace
from datetime import timedelta
from itertools import product

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import ApiToken, Role
from apps.accounts.permissions import global_roles
from apps.accounts.tokens import token_create, token_user
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.stacks.permissions import Access
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create
from tests.support.api_calls import Caller, calling_as, scope_of
from tests.support.cast import make_user
from tests.support.runs import MARKUP, as_user, waiting, words

SCOPED = (403, "scoped_token")
UNAUTHORIZED = (401, "unauthorized")


@pytest.fixture
def sandbox(cast, repository):
    return stack_create(actor=SHELL, slug="sandbox", environment=cast.dev, repository=repository)


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def test_a_scope_leaves_exactly_what_both_it_and_the_user_allow(cast, stack, sandbox):
    db = stack_create(actor=SHELL, slug="db", environment=cast.prod, repository=stack.repository)
    users = [cast.admin, cast.requester, cast.outsider]
    for role, place in product((Role.ADMIN, Role.APPROVER), (cast.prod, stack)):
        users.append(make_user(f"{role}-{place}"))
        scoped_grant_create(actor=SHELL, role=role, scope=place, user=users[-1])
    role_limits = [(), ("viewer",), ("operator",), ("operator", "approver"), ("admin",)]
    places = [((), ()), ((cast.prod,), ()), ((cast.dev,), ()), ((), (stack,)), ((cast.dev,), (db,))]

    for user, roles, (environments, stacks) in product(users, role_limits, places):
        whole = Access(user.actor)
        narrowed = Access(replace(user.actor, scope=scope_of(roles, environments, stacks)))
        anywhere = not (environments or stacks)
        for role, target in product(Role, (cast.prod, cast.dev, stack, db, sandbox)):
            homes = {target, getattr(target, "environment", None)}
            reaches = anywhere or bool(homes & {*environments, *stacks})
            allows = not roles or role == Role.VIEWER or bool({role, "admin"} & set(roles))
            assert narrowed.can(role, target) == (whole.can(role, target) and reaches and allows)
        assert bool(global_roles(narrowed.actor)) == (bool(global_roles(user.actor)) and anywhere)
        unlimited = anywhere and roles in ((), ("admin",))
        assert narrowed.is_portal_admin == (whole.is_portal_admin and unlimited)


def test_an_administrators_scoped_token_plans_only_where_it_may(cast, stack, sandbox):
    waiting(cast, stack)
    ci = calling_as(cast.admin, roles=["operator"], environments=[cast.dev])

    assert ci.listed("/stacks", "slug") == ["sandbox"]
    assert ci.ok("POST", "/stacks/sandbox/runs")["requester"] == "admin"
    assert ci.listed("/runs", "stack") == ["sandbox"]
    assert ci.refusal("POST", "/stacks/web/runs") == (404, "not_found")
    assert ci.refusal("PUT", "/stacks/sandbox/variables/a", {"value": "b"}) == (403, "forbidden")
    assert ci.refusal("GET", "/audit/checkpoint") == (403, "forbidden")
    metrics = ci.client.get("/metrics").text
    assert 'environment="dev"' in metrics
    assert 'environment="prod"' not in metrics
    assert "broker_up" not in metrics
    me = ci.ok("GET", "/me")
    assert (me["username"], me["portal_roles"]) == ("admin", [])
    assert (me["token"]["roles"], me["token"]["environments"]) == (["operator"], ["dev"])


def test_a_token_whose_environment_is_gone_reaches_nothing(cast, stack):
    ci = calling_as(cast.admin, environments=[cast.dev])
    cast.dev.delete()
    assert ci.ok("GET", "/stacks") == []
    assert ci.ok("GET", "/me")["token"]["environments"] == ["(deleted)"]


def test_a_scoped_token_cannot_touch_what_is_its_users_own(cast, stack):
    run, whole = waiting(cast, stack), calling_as(cast.approver1)
    whole.ok("POST", f"/runs/{run.pk}/approvals", {"digest": run.digest})
    whole_id = whole.ok("GET", "/me")["token"]["id"]
    reader = calling_as(cast.approver1, roles=["viewer"])

    assert reader.refusal("DELETE", f"/runs/{run.pk}/approvals") == SCOPED
    assert reader.refusal("POST", "/me/tokens", {"name": "wider"}) == SCOPED
    assert reader.refusal("GET", "/me/tokens") == SCOPED
    assert reader.refusal("DELETE", f"/me/tokens/{whole_id}") == SCOPED
    assert reader.refusal("GET", "/uploads") == SCOPED
    calling_as(cast.approver1, roles=["approver"]).ok("DELETE", f"/runs/{run.pk}/approvals")

    reader.ok("DELETE", f"/me/tokens/{reader.ok('GET', '/me')['token']['id']}")
    assert reader.refusal("GET", "/me") == UNAUTHORIZED


def test_a_token_for_one_stack_reads_none_of_its_users_own_events(cast, stack):
    limited = calling_as(cast.viewer, stacks=[stack])
    token_create(actor=cast.viewer.actor, user=cast.viewer, name="own")
    assert "token.created" in str(calling_as(cast.viewer).ok("GET", "/audit"))
    seen = str(limited.ok("GET", "/audit"))
    assert "stack.created" in seen
    assert "token.created" not in seen


def test_a_token_made_by_a_token_never_outlives_it(cast, stack):
    robot = make_user("robot", Role.OPERATOR, is_service=True)
    parent = calling_as(cast.admin, days=7)
    first = parent.ok("GET", "/me")["token"]
    made = parent.ok("POST", f"/users/{robot.pk}/tokens", {"name": "x", "expires_in_days": None})
    child = Caller(made["secret"])

    assert made["token"]["expires_at"] == first["expires_at"]
    assert child.ok("GET", "/me")["is_service"]
    assert child.refusal("POST", "/me/tokens", {"name": "more"}) == (403, "forbidden")
    assert parent.listed(f"/users/{robot.pk}/tokens", "made_by") == [first["id"]]
    assert parent.refusal("POST", f"/users/{cast.viewer.pk}/tokens", {"name": "x"})[0] == 403

    as_user(cast.admin).post(f"/accounts/tokens/{first['id']}/revoke/")
    assert child.refusal("GET", "/me") == UNAUTHORIZED
    assert Event.objects.filter(action="token.revoked").count() == 2
    assert made["secret"] not in str([*Event.objects.values(), *ApiToken.objects.values()])


@pytest.mark.parametrize(
    "limit", [{"stack": "web"}, {"stacks": ["web"]}, {"environments": ["prod"]}, {"roles": ["ops"]}]
)
def test_a_limit_that_cannot_be_kept_makes_no_token(cast, stack, limit):
    outsider = calling_as(cast.outsider)
    assert outsider.refusal("POST", "/me/tokens", {"name": "x", **limit}) == (422, "invalid")
    assert cast.outsider.tokens.count() == 1


def test_a_token_stops_at_its_expiry_and_one_without_goes_on(cast):
    weekly, lasting = (
        calling_as(cast.viewer, 7),
        token_create(actor=SHELL, user=cast.viewer, name="a"),
    )
    with later(days=6, hours=23):
        weekly.ok("GET", "/me")
    with later(days=7):
        assert weekly.refusal("GET", "/me") == UNAUTHORIZED
        assert weekly.client.get("/metrics").status_code == 401
        assert "ci Expired" in words(as_user(cast.viewer).get("/accounts/"))
    with later(days=5000):
        assert token_user(lasting).actor == cast.viewer.actor


def test_use_is_recorded_without_a_write_on_every_request(cast):
    ci = calling_as(cast.viewer)
    ci.ok("GET", "/stacks")
    first = cast.viewer.tokens.get().last_used_at
    with CaptureQueriesContext(connection) as queries:
        ci.ok("GET", "/stacks")
    assert {query["sql"].lstrip("(").split()[0] for query in queries} == {"SELECT"}
    with later(minutes=5):
        ci.ok("GET", "/stacks")
    assert cast.viewer.tokens.get().last_used_at >= first + timedelta(minutes=5)


def test_the_pages_make_a_scoped_token_and_show_its_limits(cast, stack, sandbox):
    robot, browser = make_user("robot", Role.ADMIN, is_service=True), as_user(cast.admin)
    form = {"name": MARKUP[:40], "days": 30, "roles": ["operator"], "environments": ["dev"]}
    for path, user in (("/accounts/", cast.admin), (f"/admin/users/{robot.pk}/tokens/", robot)):
        assert "no stack named wbe" in words(browser.post(path, {**form, "stacks": "wbe"}), 422)
        page = browser.post(path, {**form, "stacks": "web"})
        assert "Operator in dev, and on web" in words(page)
        assert "<img src=x" not in page.text
        token = user.tokens.get()
        assert token.scope == scope_of(["operator"], [cast.dev], [stack])
        assert round((token.expires_at - token.created_at) / timedelta(days=1)) == 30
        assert Caller(page.context["new_token"]).ok("GET", "/me")["username"] == user.username


def test_the_form_names_no_environment_that_a_person_cannot_see(cast, stack):
    scoped_grant_create(actor=SHELL, role=Role.VIEWER, scope=stack, user=cast.outsider)
    page = as_user(cast.outsider).get("/accounts/").text
    assert 'value="prod"' in page
    assert 'value="dev"' not in page
