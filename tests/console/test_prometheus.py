import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from apps.accounts.models import Role
from apps.accounts.tokens import token_create
from apps.core.actor import SERVER_SHELL
from apps.runs.jobs import job_abandon
from apps.runs.services import plan_request
from apps.stacks.services.grants import scoped_grant_create
from apps.stacks.services.stacks import stack_create
from apps.states.models import StateLock
from tests.support.runs import applying, fail, planning, waiting

DOCS = Path(__file__).parents[2] / "docs" / "hosting"


@pytest.fixture
def scrape(client):
    def families(user):
        token = token_create(actor=SERVER_SHELL, user=user, name="prometheus")
        reply = client.get("/metrics", headers={"Authorization": f"Bearer {token}"})
        return {family.name: family for family in text_string_to_metric_families(reply.text)}

    return families


def series(family):
    return {tuple(each.labels.values()): each.value for each in family.samples}


def test_it_takes_a_token_and_not_a_session(cast, client):
    client.force_login(cast.admin)
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_it_counts_what_happened_on_the_stacks_that_the_token_may_see(cast, stack, scrape):
    other = stack_create(
        actor=SERVER_SHELL, slug="other", environment=cast.dev, repository=stack.repository
    )
    fail(planning(cast, stack))
    job_abandon(job=applying(cast, stack))
    waiting(cast, other)
    plan_request(actor=cast.requester.actor, stack=other)

    found = scrape(cast.viewer)
    assert series(found["iacportal_jobs"]) == {
        ("prod", "plan", "plan", "failed"): 1,
        ("prod", "plan", "plan", "succeeded"): 1,
        ("prod", "plan", "apply", "interrupted"): 1,
        ("dev", "plan", "plan", "succeeded"): 1,
    }
    assert series(found["iacportal_stack_needs_recovery"]) == {("prod", "web"): 1}
    assert series(found["iacportal_runs_open"]) == {
        ("dev", "needs_approval"): 1,
        ("dev", "queued"): 1,
    }
    assert series(found["iacportal_queue_wait_seconds"])["people",] > 0
    assert series(found["iacportal_broker_up"]) == {(): 0}

    scoped_grant_create(actor=SERVER_SHELL, role=Role.VIEWER, scope=other, user=cast.outsider)
    narrow = scrape(cast.outsider)
    assert series(narrow["iacportal_stacks"]) == {("unknown", "dev"): 1}
    assert "prod" not in str(narrow)
    assert "iacportal_broker_up" not in narrow


def test_the_example_alerts_name_real_metrics(cast, scrape):
    [group] = yaml.safe_load((DOCS / "alerts.yml").read_text())["groups"]
    named = {n for rule in group["rules"] for n in re.findall(r"iacportal_\w+", rule["expr"])}
    # That one needs a broker, and the system page's tests have it.
    served = {*scrape(cast.viewer), "iacportal_processes"}
    assert {name.removesuffix("_total") for name in named} <= served


@pytest.mark.parametrize(("exit_code", "held"), [(None, [("prod", "web")]), (0, [])])
def test_a_dead_applys_lock_is_held_unless_the_apply_succeeded(
    cast, stack, scrape, exit_code, held
):
    job = applying(cast, stack)
    StateLock.objects.create(stack=stack, job=job, lock_id="made-up")
    job.set(exit_code=exit_code)
    job_abandon(job=job)
    assert list(series(scrape(cast.viewer)["iacportal_lock_held_seconds"])) == held
