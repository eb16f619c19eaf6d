import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Role
from apps.accounts.services import team_save
from apps.approvals.services import run_approve
from apps.console.shared.tags import percent
from apps.core.actor import SERVER_SHELL
from apps.inventory.models import Inventory
from apps.runs.jobs import job_abandon
from apps.stacks.models import ScopedGrant
from apps.stacks.services.stacks import stack_create, stack_set_archived
from tests.support.runs import (
    MARKUP,
    applying,
    approved,
    as_user,
    fail,
    planning,
    read,
    waiting,
    words,
)


@pytest.fixture
def add_stack(cast, repository):
    def add(slug, **fields):
        fields.setdefault("environment", cast.prod)
        return stack_create(actor=SERVER_SHELL, slug=slug, repository=repository, **fields)

    return add


def listed(user, query=""):
    page = as_user(user).get(f"/stacks/?{query}").text
    return re.findall(r'class="row-title" href="/stacks/([^/]+)/"', page)


@pytest.mark.parametrize(
    ("query", "slugs"),
    [
        ("", ["api", "db", "web"]),
        ("q=ORDERS+live", ["db"]),
        ("q=%25", []),
        ("q=%00", []),
        ("environment=dev", ["api"]),
        ("environment=nowhere", []),
        ("team=Data", ["db"]),
        ("tag=shop", ["api", "db"]),
        ("tag=shop&environment=prod", ["db"]),
        ("status=needs_approval", ["web"]),
        ("status=failed", []),
        ("status=never", ["api", "db"]),
        ("archived=on", ["old"]),
        ("page=nonsense", ["api", "db", "web"]),
    ],
)
def test_the_inventory_is_filtered_by_its_address(cast, stack, add_stack, query, slugs):
    team = team_save(actor=SERVER_SHELL, name="Data", members=[])
    add_stack("api", environment=cast.dev, tags=["shop", "public"])
    add_stack("db", owner_team=team, tags=["shop"], description="Orders", path="live/db")
    stack_set_archived(actor=SERVER_SHELL, stack=add_stack("old"), archived=True)
    fail(planning(cast, stack))
    waiting(cast, stack)
    assert listed(cast.viewer, query) == slugs


def test_the_inventory_shows_the_last_run_pending_approvals_and_resources(cast, stack):
    waiting(cast, stack)
    fail(planning(cast, stack))
    Inventory.objects.create(stack=stack, lineage="a", serial=1, resource_count=12)
    assert "Failed just now Drift: Not checked 1 pending 12 resources" in read(
        cast.viewer, "/stacks/"
    )


def test_the_next_page_keeps_the_filters(cast, add_stack):
    for number in range(51):
        add_stack(f"stack-{number:02}")
    assert "?environment=prod&amp;page=2" in (
        as_user(cast.viewer).get("/stacks/?environment=prod").text
    )
    assert listed(cast.viewer, "environment=prod&page=2") == ["stack-50"]


@pytest.mark.parametrize("path", ["/", "/stacks/", "/approvals/", "/stacks/web/runs/"])
def test_a_list_takes_as_many_queries_for_many_rows_as_for_one(cast, stack, add_stack, path):
    client = as_user(cast.admin)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get(path).status_code == 200
        return len(captured)

    waiting(cast, stack)
    for_one = queries()
    for number in range(4):
        team = team_save(actor=SERVER_SHELL, name=f"Team {number}", members=[])
        approved(cast, add_stack(f"stack-{number}", owner_team=team, tags=[f"tag-{number}"]))
        waiting(cast, stack)
    assert queries() == for_one


def test_a_hidden_stack_is_named_nowhere(cast, stack, add_stack):
    hidden = add_stack("payroll", environment=cast.dev, tags=["payroll"])
    stack.upstreams.add(hidden)
    run = waiting(cast, hidden)
    ScopedGrant.objects.create(user=cast.outsider, role=Role.VIEWER, stack=stack)
    client = as_user(cast.outsider)
    for path in ("/", "/stacks/", "/approvals/", "/stacks/web/"):
        assert "payroll" not in words(client.get(path))
    for path in ("/stacks/payroll/", f"/runs/{run.pk}/", f"/runs/{run.pk}/live/"):
        assert client.get(path).status_code == 404


def test_figures_say_no_data_until_there_is_some(cast, stack):
    assert "Plan success rate No data" in read(cast.viewer, "/stacks/web/")
    waiting(cast, stack)
    job = planning(cast, stack)
    job.set(lock_wait_seconds=75, lock_wait_is_estimate=True, lock_timed_out=True)
    fail(job)
    text = read(cast.viewer, "/stacks/web/")
    assert "Plan success rate 50% 1 of 2 succeeded Apply success rate No data" in text
    assert "1 min 15 s estimate 1 wait, longest 1 min 15 s, 1 timed out" in text


def test_rounding_never_hides_a_lone_failure_or_success():
    assert [percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "1%", "99%", "100%"]


def test_resources_are_searched_and_outputs_shown_as_text(cast, stack):
    Inventory.objects.create(stack=stack, lineage="a", serial=1, resource_count=2)
    stack.resources.create(address="aws_instance.web", provider_id="i-123", status="tainted")
    stack.resources.create(address="aws_vpc.main")
    stack.outputs.create(name="note", sensitive=False, value_json=MARKUP)
    stack.outputs.create(name="password", sensitive=True)
    found = read(cast.viewer, "/stacks/web/resources/?q=i-12")
    assert "aws_instance.web tainted" in found
    assert "aws_vpc.main" not in found
    assert f"note {MARKUP} password sensitive" in read(cast.viewer, "/stacks/web/")


def test_the_plan_form_passes_on_its_options(cast, stack):
    fields = {"mode": "normal", "replace": "a.b\r\n\r\nc.d[0]\r\n", "ref": "next", "reason": "Why"}
    response = as_user(cast.requester).post("/stacks/web/plan/", fields)
    run = stack.runs.get()
    assert response.url == f"/runs/{run.pk}/"
    assert (run.kind, run.replace, run.reason) == ("preview", ["a.b", "c.d[0]"], "Why")


def test_a_refused_plan_keeps_what_was_typed(cast, stack):
    fields = {"mode": "destroy", "replace": "a.b", "reason": "Tear it down"}
    refused = as_user(cast.requester).post("/stacks/web/plan/", fields)
    assert "Only a normal plan can replace resources." in words(refused, 422)
    assert "Tear it down</textarea>" in refused.text
    assert not stack.runs.exists()


def test_a_disabled_plan_button_says_why(cast, stack):
    assert "Plan This needs the operator role on web." in read(cast.viewer, "/stacks/web/")
    stack_set_archived(actor=SERVER_SHELL, stack=stack, archived=True)
    assert "Plan web is archived" in read(cast.requester, "/stacks/web/")


def test_a_stack_that_needs_recovery_leads_to_a_repair(cast, stack):
    job_abandon(job=applying(cast, stack))
    client = as_user(cast.requester)
    assert "web needs recovery" in words(client.get("/"))
    assert "Say what you have checked" in words(client.post("/stacks/web/repair/"), 422)

    run_page = client.post("/stacks/web/repair/", {"reason": "Nothing was made"}).url
    repair = stack.runs.first()
    text = read(cast.approver1, run_page)
    assert "This repair needs your approval" in text
    assert repair.state_operation.explanation in text
    assert f"Open the repair, run {repair.pk}" in words(client.get("/stacks/web/"))


def test_home_and_approvals_follow_a_run_from_person_to_person(cast, stack):
    run = waiting(cast, stack)
    assert "Nothing waits for you" in read(cast.viewer, "/")
    assert "Your runs" in read(cast.requester, "/")
    assert "To approve" in read(cast.approver1, "/")

    run_approve(actor=cast.approver1.actor, run=run, digest=run.digest)
    assert "Nothing waits for you" in read(cast.approver1, "/")
    text = read(cast.approver2, "/approvals/")
    assert "Approvals 1 waiting for you" in text
    assert "Waits for you web prod (production) Needs approval 1 of 2 1 create" in text

    run_approve(actor=cast.approver2.actor, run=run, digest=run.digest)
    assert "ready to apply" in read(cast.requester, "/")


def test_my_failure_leaves_home_once_the_stack_is_planned_again(cast, stack):
    fail(planning(cast, stack))
    assert "Your runs" in read(cast.requester, "/")
    as_user(cast.admin).post("/stacks/web/plan/", {"mode": "normal"})
    assert "Your runs" not in read(cast.requester, "/")
