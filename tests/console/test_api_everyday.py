from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from apps.core.actor import SERVER_SHELL as SHELL
from apps.inventory.services import inventory_replace
from apps.plans.models import Upload
from apps.runs.services import plan_request
from apps.stacks.services.stacks import stack_create, stack_set_archived
from iacportal.git.tree import Commit
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.scrubber import Scrubber
from iacportal.tf.policy.findings import Finding
from tests.support.api_calls import calling_as
from tests.support.runs import approved, plan_of, planned, waiting
from tests.support.state_resources import stored
from tests.support.states import output, state_file

SECRET = "made-up-Secret-4711"


@pytest.fixture
def admin(cast):
    return calling_as(cast.admin)


@pytest.fixture
def sandbox(cast, repository):
    return stack_create(actor=SHELL, slug="sandbox", environment=cast.dev, repository=repository)


def test_runs_are_filtered_and_paged(cast, stack, sandbox, admin):
    ready, unapproved = approved(cast, sandbox).pk, waiting(cast, stack).pk
    preview = plan_request(actor=cast.admin.actor, stack=stack, ref="topic").pk
    tomorrow = timezone.localdate() + timedelta(days=1)
    for query, expected in {
        "": [preview, unapproved, ready],
        "status=approved&status=queued": [preview, ready],
        "kind=preview": [preview],
        "environment=dev": [ready],
        "stack=web&requester=requester": [unapproved],
        "commit=c0ffee": [unapproved, ready],
        f"since={tomorrow}": [],
        f"until={tomorrow}&per_page=2&page=2": [ready],
        "open_emergency=true": [],
    }.items():
        assert admin.listed(f"/runs?{query}", "id") == expected, query
    assert admin.listed("/stacks/web/runs?kind=plan", "id") == [unapproved]
    link = admin.call("GET", "/runs?kind=plan&per_page=1")["Link"]
    assert link == '</api/v1/runs?kind=plan&per_page=1&page=2>; rel="next"'
    assert "Link" not in admin.call("GET", "/runs?per_page=3")

    for user, expected in ((cast.approver1, [unapproved]), (cast.requester, [ready])):
        assert calling_as(user).listed("/runs?waiting_for_me=true", "id") == expected
    assert calling_as(cast.outsider).ok("GET", "/runs") == []


def test_a_run_tells_what_it_waits_for_until_it_is_discarded(cast, stack, admin):
    findings = [
        Finding("risky", "review", "", "BadgeStyle"),
        Finding("minor", "notice", "", "Note"),
    ]
    run = waiting(cast, stack, findings=findings)
    path = f"/runs/{run.pk}"
    approval = {"digest": run.digest, "acknowledge": ["risky"], "reason": "Read it"}
    calling_as(cast.approver1).ok("POST", f"{path}/approvals", approval)

    approvals = admin.ok("GET", f"{path}/approvals")
    assert (approvals["required"], approvals["counted"]) == (2, ["approver1"])
    assert approvals["missing"] == "1 of 2 approvals so far."
    assert approvals["acknowledge"] == ["risky"]
    assert approvals["decisions"][0]["reason"] == "Read it"
    gate = {check["key"]: check["result"] for check in admin.ok("GET", f"{path}/gate")}
    assert (gate["quorum"], gate["freeze"], gate["bundle"]) == ("fail", "pass", "pending")
    assert admin.listed(f"{path}/findings", "rule") == ["risky", "minor"]
    assert admin.listed(f"{path}/findings?level=notice", "rule") == ["minor"]
    assert admin.listed(f"{path}/jobs", "state") == ["succeeded"]

    assert admin.ok("POST", f"{path}/discard")["status"] == "discarded"
    assert admin.listed(f"{path}/transitions", "status")[-2:] == ["needs_approval", "discarded"]
    assert admin.refusal("GET", f"{path}/gate") == (409, "wrong_status")


def test_a_run_names_its_commits_and_the_credentials_of_its_apply(cast, stack, admin):
    variable = {"value": SECRET, "kind": "env", "secret": True, "phase": "apply"}
    admin.ok("PUT", "/stacks/web/variables/DEPLOY_TOKEN", variable)
    commit = Commit("a" * 40, "Requester", "requester@example.com", timezone.now(), "Grow it")
    path = f"/runs/{waiting(cast, stack, commits=[commit]).pk}"

    assert admin.ok("GET", path)["environment"] == "prod"
    target = admin.ok("GET", f"{path}/target")
    assert [(c["author"], c["subject"]) for c in target["commits"]] == [("Requester", "Grow it")]
    assert target["credentials"] == ["DEPLOY_TOKEN"]
    admin.ok("POST", f"{path}/discard")
    assert admin.ok("GET", f"{path}/target")["credentials"] is None


def test_a_stacks_resources_and_outputs_are_listed_without_its_secrets(stack, admin):
    outputs = {"hosts": output(["a", 1]), "password": output(SECRET, sensitive=True)}
    resources = [stored("aws_vpc", id="vpc-1"), stored("aws_subnet", id="subnet-1")]
    state = parse_state(state_file(outputs=outputs, resources=resources))
    inventory_replace(stack=stack, state=state, scrubber=Scrubber())

    assert admin.ok("GET", "/stacks/web/outputs") == [
        {"name": "hosts", "sensitive": False, "value": ["a", 1], "type": "string"},
        {"name": "password", "sensitive": True, "value": None, "type": None},
    ]
    assert admin.listed("/stacks/web/resources?q=VPC-", "address") == ["aws_vpc.main"]
    assert admin.listed("/stacks/web/resources?type=aws_subnet", "id") == ["subnet-1"]


def test_stacks_take_the_filters_of_their_page(cast, stack, sandbox, admin):
    waiting(cast, stack)
    stack_set_archived(actor=SHELL, stack=sandbox, archived=True)
    for query, expected in {
        "": ["sandbox", "web"],
        "archived=false": ["web"],
        "archived=true&q=infra": ["sandbox"],
        "q=infra+WE": ["web"],
        "status=needs_approval": ["web"],
        "status=never": ["sandbox"],
        "drift=unknown&environment=prod": ["web"],
        "drift=drifted": [],
    }.items():
        assert admin.listed(f"/stacks?{query}", "slug") == expected, query
    assert calling_as(cast.outsider).ok("GET", "/stacks?q=web") == []


def test_an_uploaded_plan_is_read_masked_and_deleted(admin, monkeypatch):
    after = {"password": SECRET, "size": "small"}
    plan = plan_of(planned("a_db.main", "create", None, after, after_sensitive={"password": True}))
    upload = admin.ok("POST", "/uploads?name=db.json", plan)
    path = f"/uploads/{upload['id']}"

    assert admin.ok("GET", "/uploads") == [admin.ok("GET", path)] == [upload]
    changes = admin.call("GET", f"{path}/changes?action=create").text
    assert "small" in changes
    assert SECRET not in changes
    assert admin.refusal("POST", "/uploads", b"not a plan") == (422, "invalid")
    monkeypatch.setattr(Upload, "MAX_MEGABYTES", 1)
    assert admin.refusal("POST", "/uploads", plan + b" " * 2**20) == (413, "too_large")
    admin.ok("DELETE", path)
    assert admin.ok("GET", "/uploads") == []


def test_what_no_database_can_hold_is_refused_wherever_it_is(stack, admin):
    for method, path, body, status in (
        ("GET", "/stacks/w%00b", None, 404),
        ("PUT", "/stacks/web/variables/a%00", {"value": "x"}, 404),
        ("GET", f"/runs/{2**70}", None, 404),
        ("GET", "/runs?requester=%00", None, 422),
        ("POST", "/stacks/web/operations/adopt-file?reason=%00", None, 422),
        ("POST", "/stacks/web/runs", {"replace": ["a.b", "a.\0"]}, 422),
        ("POST", "/stacks/web/runs", {"reason": "\ud800"}, 422),
        ("POST", "/stacks/web/drills", {"version": 2**70}, 422),
        ("POST", "/stacks/web/runs", b"[" * 100_000, 422),
        ("GET", "/runs?" + "a=1&" * 1001, None, 422),
        ("POST", "/stacks/web/runs", {"reason": "x" * 3_000_000}, 413),
    ):
        assert admin.refusal(method, path, body)[0] == status, path[:50]
    assert not stack.runs.exists()


def test_a_wrong_method_gets_an_error_that_names_the_right_ones(stack, admin):
    reply = admin.call("DELETE", "/stacks/web/runs")
    assert (reply.status_code, reply["Allow"]) == (405, "GET, POST")
    assert reply.json()["code"] == "method_not_allowed"


def test_a_database_outage_is_never_taken_for_a_bad_token(admin):
    def outage(*query):
        raise OperationalError("the server closed the connection")

    with connection.execute_wrapper(outage):
        assert admin.refusal("GET", "/stacks") == (503, "unavailable")
