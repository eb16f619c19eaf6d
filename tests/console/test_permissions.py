"""Every route, tried by every kind of person. A new route fails here until it has a row."""

import json
import re
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from apps.accounts.models import ApiToken, GlobalGrant, Role
from apps.accounts.services import team_save
from apps.accounts.tokens import token_create
from apps.audit.models import Event
from apps.console.api import api
from apps.core.actor import SERVER_SHELL as SHELL
from apps.credentials.services import module_credential_set
from apps.plans.uploads import upload_create
from apps.policies.services import rego_set_save
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.repositories import scan_request
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_set
from tests.console import roles
from tests.console.roles import UPLOADER, VIEWERS
from tests.support.api_calls import fields_of
from tests.support.big_plan import aws_plan
from tests.support.cast import make_user
from tests.support.policy import exempt
from tests.support.runs import waiting

PARTS = [import_module(f"{roles.__name__}.{each.name}") for each in iter_modules(roles.__path__)]
PUBLIC = {name for part in PARTS for name in getattr(part, "PUBLIC", ())}
PAGES = {name: row for part in PARTS for name, row in part.PAGES.items()}
HIDDEN_WITH_STACK = {"slug", "run_id"}.union(*(getattr(p, "HIDDEN_WITH_STACK", ()) for p in PARTS))
CALLS = {call: row for part in PARTS for call, row in part.CALLS.items()}


def routes(resolver=None, arguments=()):
    """Each page's name, with the names of its arguments."""
    for pattern in (resolver or get_resolver()).url_patterns:
        names = (*arguments, *pattern.pattern.regex.groupindex)
        if not isinstance(pattern, URLResolver):
            yield pattern.name, names
        elif pattern.namespace != "api":
            yield from routes(pattern, names)


class World:
    def __init__(self, cast, stack):
        repository = stack.repository
        other, upstream = (
            stack_create(actor=SHELL, slug=slug, environment=environment, repository=repository)
            for slug, environment in (("other", cast.dev), ("upstream", cast.prod))
        )
        self.people = {"portal admin": cast.admin, "outsider": cast.outsider}
        scopes = {role.value: (role, cast.prod) for role in Role}
        for name, (role, scope) in {**scopes, "admin elsewhere": (Role.ADMIN, other)}.items():
            self.people[name] = make_user(f"scoped-{name.replace(' ', '-')}")
            scoped_grant_create(actor=SHELL, role=role, scope=scope, user=self.people[name])
        self.tokens = {
            name: token_create(actor=SHELL, user=user, name="matrix")
            for name, user in self.people.items()
        }
        robot = make_user("robot", is_service=True)
        token_create(actor=SHELL, user=robot, name="robot")
        stack.upstreams.add(upstream)
        variable = variable_set(actor=SHELL, stack=stack, name="size", value="s")
        credential = module_credential_set(
            actor=SHELL, stack=stack, host="a.example", token="t0ken"
        )
        grant = scoped_grant_create(actor=SHELL, role=Role.VIEWER, scope=stack, user=robot)
        rego_set = rego_set_save(actor=SHELL, name="own", files={"a.rego": "x"}, environments=[])
        exemption = exempt(stack, "tflint")
        self.run = waiting(cast, stack)
        self.arguments = {
            **dict.fromkeys(("upstream", "upstream_slug"), upstream.slug),
            "slug": stack.slug,
            "name": "size",
            "run_id": self.run.pk,
            "upload_id": upload_create(owner=cast.outsider, name="p", plan_json=aws_plan(1)).pk,
            "section": "resource",
            "position": 0,
            "user_id": robot.pk,
            "token_id": ApiToken.objects.get(user=robot).pk,
            "team_id": team_save(actor=SHELL, name="Team", members=[]).pk,
            "environment_id": cast.dev.pk,
            "repository_id": repository.pk,
            "scan_id": scan_request(actor=SHELL, repository=repository, branch="main").pk,
            "variable_id": variable.pk,
            "credential_id": credential.pk,
            "grant_id": grant.pk,
            "rego_set_id": rego_set.pk,
            "exemption_id": exemption.pk,
        }
        for part in PARTS:
            if hasattr(part, "arguments"):
                self.arguments |= part.arguments(cast, stack, self.run)
        self.global_grant_id = GlobalGrant.objects.get(user=cast.viewer).pk
        self.body = {
            **{"digest": self.run.digest, "reason": "Because", "value": "x", "mode": "normal"},
            **{"slug": "fresh", "environment": "prod", "repository": repository.name},
            **{name: value for part in PARTS for name, value in getattr(part, "BODY", {}).items()},
        }

    def body_of(self, call):
        """Only the fields that it takes, since any other is refused before roles are looked at."""
        return {name: value for name, value in self.body.items() if name in fields_of(call)}


@pytest.fixture
def world(cast, stack):
    return World(cast, stack)


def verdict(send):
    """What became of a request: "allowed", or the status of a refusal that changed nothing."""
    with transaction.atomic():
        last = Event.objects.last().sequence
        status = send().status_code
        changed = Event.objects.filter(sequence__gt=last).exclude(action__endswith=".refused")
        assert status not in (401, 403, 404) or not changed.exists()
        transaction.set_rollback(True)
    return "allowed" if status < 400 or status in (409, 422) else status


def expected(person, allowed, *, names_a_stack):
    if person in allowed:
        return "allowed"
    if allowed == UPLOADER:
        return 404
    return 404 if names_a_stack and person not in VIEWERS else 403


def test_every_route_has_a_row():
    assert {name for name, _ in routes()} == PUBLIC | set(PAGES)
    paths = api.get_openapi_schema(path_prefix="/")["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(CALLS)


@pytest.mark.slow
def test_pages_admit_exactly_the_right_people(world):
    clients = {person: Client() for person in world.people}
    for person, client in clients.items():
        client.force_login(world.people[person])
    anonymous, wrong = Client(), []
    for name, arguments in routes():
        if name in PUBLIC:
            continue
        values = {each: world.arguments[each] for each in arguments}
        if name == "admin-global-revoke":
            values["grant_id"] = world.global_grant_id
        path = reverse(name, kwargs=values)
        names_a_stack = bool(HIDDEN_WITH_STACK & set(arguments))
        for method, allowed in PAGES[name].items():
            data = world.body if method == "POST" else None
            assert getattr(anonymous, method.lower())(path, data).url.startswith(reverse("sign-in"))
            for person, client in clients.items():
                got = verdict(partial(getattr(client, method.lower()), path, data))
                if got != expected(person, allowed, names_a_stack=names_a_stack):
                    wrong.append((method, name, person, got))
        if "POST" not in PAGES[name]:
            last = Event.objects.last()
            clients["portal admin"].post(path, world.body)
            assert Event.objects.last() == last, name
    assert wrong == []


@pytest.mark.slow
def test_api_calls_admit_exactly_the_right_people(world, client):
    client.force_login(world.people["portal admin"])  # A session is no key to the API.
    wrong = []
    for call, allowed in CALLS.items():
        method, template = call.split()
        path = "/api/v1" + template.format(**world.arguments)
        send = partial(
            client.generic, method, path, json.dumps(world.body_of(call)), "application/json"
        )
        names_a_stack = bool(HIDDEN_WITH_STACK & set(re.findall(r"{(\w+)}", template)))
        assert send().json()["code"] == "unauthorized"
        for person, token in world.tokens.items():
            got = verdict(partial(send, headers={"Authorization": f"Bearer {token}"}))
            if got != expected(person, allowed, names_a_stack=names_a_stack):
                wrong.append((call, person, got))
    assert wrong == []


def test_lists_hold_only_what_a_person_may_see(world, client):
    client.force_login(world.people["admin elsewhere"])
    for name in ("home", "stacks", "approvals"):
        page = client.get(reverse(name)).text
        assert "/stacks/web/" not in page
        assert f"/runs/{world.run.pk}/" not in page
    headers = {"Authorization": f"Bearer {world.tokens['admin elsewhere']}"}
    listed = client.get("/api/v1/stacks", headers=headers).json()
    assert [stack["slug"] for stack in listed] == ["other"]
