"""A waiting run is shown as the gate sees it now, in few queries and with nothing stored."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.models import User
from apps.approvals import gate
from apps.approvals.services import apply_request, run_approve, run_refresh
from apps.audit.models import Event
from apps.core.actor import SERVER_SHELL as SHELL
from apps.policies.freezes import freeze_once
from apps.policies.services import rego_set_save, rule_set
from apps.runs.models import Run
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_set
from iacportal.tf.policy.findings import Finding
from tests.support.api_calls import calling_as
from tests.support.policy import exempt
from tests.support.runs import approved, as_user, read, waiting

RULE = "critical-delete"


def stored(run):
    return Run.objects.get(pk=run.pk).status, run.transitions.count(), Event.objects.count()


def deactivate(user):
    User.objects.filter(pk=user.pk).update(is_active=False)


@pytest.mark.parametrize(("has_findings", "most"), [(False, 25), (True, 28)])
def test_the_page_evaluates_the_gate_once_in_few_queries(cast, stack, has_findings, most):
    variable_set(actor=SHELL, stack=stack, name="size", value="large")
    finding = Finding(rule=RULE, level="review", address="terraform_data.one", message="It goes.")
    run, client = waiting(cast, stack, findings=[finding] * has_findings), as_user(cast.admin)
    for approver in (cast.approver1, cast.approver2):
        run_approve(
            actor=approver.actor, run=run, digest=run.digest, acknowledge=[RULE], reason="x"
        )
        with CaptureQueriesContext(connection) as queries:
            assert "The gate" in client.get(f"/runs/{run.pk}/").text
        assert sum('FROM "states_stateversion"' in each["sql"] for each in queries) == 1
        assert len(queries) <= most


def test_a_stale_plan_reads_as_stale_before_that_is_stored(cast, stack):
    run = approved(cast, stack)
    variable_set(actor=SHELL, stack=stack, name="size", value="large")
    api = calling_as(cast.viewer)
    before = stored(run)
    page = read(cast.requester, f"/runs/{run.pk}/")
    assert "This plan is stale" in page
    assert "Stale · portal" in page
    said = api.ok("GET", f"/runs/{run.pk}")
    assert (said["status"], "variables changed" in said["error"]) == ("stale", True)
    assert api.ok("GET", f"/runs/{run.pk}/transitions")[-1]["status"] == "stale"
    assert stored(run) == before


def test_an_approval_that_counts_again_lets_the_run_be_applied(cast, stack):
    run = approved(cast, stack)
    deactivate(cast.approver1)
    assert run_refresh(Run.objects.get(pk=run.pk)).status == "needs_approval"
    User.objects.update(is_active=True)
    before = stored(run)
    assert "Approved. You can apply it" in read(cast.requester, f"/runs/{run.pk}/")
    assert "Approved, ready to apply" in read(cast.requester, "/")
    sheet = as_user(cast.requester).get("/approvals/?format=csv").getvalue()
    assert b',"approved",' in sheet
    assert stored(run) == before
    run = Run.objects.get(pk=run.pk)
    run = apply_request(actor=cast.requester.actor, run=run, digest=run.digest)
    assert run.status == "apply_queued"


def test_a_run_that_a_recount_finds_stale_waits_only_for_its_requester(cast, stack):
    run = approved(cast, stack)
    deactivate(cast.approver1)
    variable_set(actor=SHELL, stack=stack, name="size", value="large")
    before = stored(run)
    assert "No plan is waiting" in read(cast.admin, "/approvals/")
    assert "Nothing waits for you" in read(cast.admin, "/")
    home = read(cast.requester, "/")
    assert "ready to apply" not in home
    assert "Stale" in home.partition("Your runs")[2].partition("Recent activity")[0]
    assert stored(run) == before


@pytest.mark.parametrize(
    "added", ["level", "rego", "exemption", "upstream", "freeze", "all frozen"]
)
def test_the_page_misses_nothing_that_is_usually_absent(cast, stack, added):
    run, tomorrow = approved(cast, stack), timezone.now() + timedelta(days=1)
    if added == "level":
        rule_set(actor=SHELL, environment=cast.prod, rule=RULE, level="block")
    elif added == "rego":
        rego_set_save(actor=SHELL, name="own", files={"a.rego": "x"}, environments=[cast.prod])
    elif added == "exemption":
        exempt(stack, RULE)
    elif added == "upstream":
        places = {"environment": cast.prod, "repository": stack.repository}
        stack.upstreams.add(stack_create(actor=SHELL, slug="network", **places))
    else:
        scope = stack if added == "freeze" else cast.prod
        freeze_once(actor=SHELL, scope=scope, reason="Sale", starts_at=None, ends_at=tomorrow)
    failure = gate.decisive_failure(gate.database_checks(Run.objects.get(pk=run.pk)))
    assert failure.problem.partition(". ")[0] in read(cast.requester, f"/runs/{run.pk}/")
