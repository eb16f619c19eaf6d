"""A role on one stack gives nothing of another: neither its repository nor its name."""

from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse

from apps.accounts.models import Role
from apps.core.actor import PORTAL
from apps.core.actor import SERVER_SHELL as SHELL
from apps.runs.services import plan_request
from apps.stacks.services.dependencies import dependency_add
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_create
from tests.apps.test_downstream import automatic, ship
from tests.support.api_calls import calling_as
from tests.support.html_forms import form_in
from tests.support.runs import as_user, words

FORBIDDEN = (403, "forbidden")
SETTINGS = "/stacks/web/settings"


def register(name, token=""):
    return repository_save(
        actor=SHELL, name=name, url=f"https://git.example.com/{name}", token=token
    )


@pytest.fixture
def owner(cast, stack):
    scoped_grant_create(actor=SHELL, role=Role.ADMIN, scope=stack, user=cast.outsider)
    return cast.outsider


@pytest.mark.parametrize("token", ["", "made-up-token"])
def test_a_stacks_admin_cannot_point_it_at_another_repository(cast, stack, owner, token):
    payroll = register("payroll", token)
    for api in (calling_as(owner), calling_as(cast.admin, stacks=[stack])):
        for named in (payroll.name, payroll.url):
            assert api.refusal("PATCH", SETTINGS, {"repository": named}) == FORBIDDEN
        api.ok("PATCH", SETTINGS, {"repository": "infra", "branch": "next"})
    browser = as_user(owner)
    page = browser.get(f"{SETTINGS}/")
    assert "payroll" not in page.text
    form = form_in(page, having="repository")
    assert browser.post(f"{SETTINGS}/", form | {"repository": payroll.pk}).status_code == 422
    assert browser.post(f"{SETTINGS}/", form).status_code == 302
    assert calling_as(cast.admin).ok("PATCH", SETTINGS, {"repository": "payroll"})


def test_only_administering_a_stack_lends_its_repository(cast, owner):
    payroll, api = register("payroll", "made-up-token"), calling_as(owner)
    other = stack_create(actor=SHELL, slug="pay", environment=cast.dev, repository=payroll)
    scoped_grant_create(actor=SHELL, role=Role.OPERATOR, scope=other, user=owner)
    assert api.refusal("PATCH", SETTINGS, {"repository": "payroll"}) == FORBIDDEN
    scoped_grant_create(actor=SHELL, role=Role.ADMIN, scope=other, user=owner)
    api.ok("PATCH", SETTINGS, {"repository": "payroll"})


def test_a_new_stack_is_no_way_to_a_credential(cast):
    scoped_grant_create(actor=SHELL, role=Role.ADMIN, scope=cast.dev, user=cast.outsider)
    payroll, api = register("payroll", "made-up-token"), calling_as(cast.outsider)
    register("public")
    new = {"slug": "mine", "environment": "dev"}
    assert api.refusal("POST", "/stacks", new | {"repository": "payroll"}) == FORBIDDEN
    assert "payroll" not in as_user(cast.outsider).get(reverse("stack-new")).text
    api.ok("POST", "/stacks", new | {"repository": "public"})
    stack_create(actor=SHELL, slug="first", environment=cast.dev, repository=payroll)
    api.ok("POST", "/stacks", new | {"slug": "second", "repository": "payroll"})


@pytest.fixture
def upstream(cast, stack):
    upstream = stack_create(
        actor=SHELL, slug="takeover", environment=cast.prod, repository=stack.repository
    )
    dependency_add(actor=SHELL, stack=stack, upstream=upstream)
    return upstream


def all_that_is_shown(user, run):
    browser, api = as_user(user), calling_as(user)
    pages = [
        *("/", "/stacks/web/", "/stacks/web/runs/", f"/runs/{run.pk}/", "/audit/"),
        reverse("stack-dependencies", args=["web"]),
    ]
    calls = ["/runs", f"/runs/{run.pk}", "/audit", "/stacks/web/dependencies"]
    replies = [*map(browser.get, pages), *(api.call("GET", path) for path in calls)]
    assert {reply.status_code for reply in replies} == {200}
    return "".join(reply.text for reply in replies)


def test_a_plan_that_follows_an_upstream_names_it_only_to_its_viewers(cast, stack, owner, upstream):
    cause = ship(cast, upstream, zone="north")
    (run,) = automatic(stack)
    assert "takeover" not in all_that_is_shown(owner, run)
    page = words(as_user(cast.viewer).get(f"/runs/{run.pk}/"))
    assert f"See run {cause.pk} of takeover" in page


def test_the_upgrade_takes_the_name_out_of_earlier_runs(cast, stack, owner, upstream):
    reason = "The outputs of takeover changed in run 41."
    run = plan_request(actor=PORTAL, stack=stack, reason=reason)
    import_module("apps.pipelines.migrations.0001_unname_upstreams").unname_upstreams(apps, None)
    shown = all_that_is_shown(owner, run)
    assert "takeover" not in shown
    assert "The outputs of an upstream stack changed in run 41." in shown
    assert reason in calling_as(cast.viewer).call("GET", "/audit").text


def test_a_hidden_upstream_can_be_removed(stack, owner, upstream):
    path, browser = (
        reverse("stack-hidden-dependency-remove", args=["web", upstream.pk]),
        as_user(owner),
    )
    assert path in browser.get(reverse("stack-dependencies", args=["web"])).text
    assert "takeover" not in browser.post(path, follow=True).text
    assert not stack.upstreams.exists()
