"""What pages say of how a run ended, and which ends stay before their requester."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.approvals.due import AS_STORED
from apps.approvals.services import run_refresh
from apps.audit.models import Event
from apps.console.home.views import home_lists
from apps.core.actor import SERVER_SHELL, WORKER
from apps.notifications.alerts import alerts_in
from apps.pipelines.portal import Applied
from apps.pipelines.worker.endings import end_applied, end_canceled
from apps.runs.jobs import apply_exit_record
from apps.runs.models import Run
from apps.runs.services import plan_request, run_cancel, run_kill
from apps.stacks.permissions import Access
from apps.stacks.services.dependencies import dependency_add, dependency_remove
from apps.stacks.services.stacks import stack_create
from apps.stacks.services.variables import variable_set
from apps.verification.report import Convergence, Report
from tests.support.html_forms import form_in
from tests.support.runs import applying, as_user, claim, fail, finish_plan, planning, read, waiting


def verified(cast, stack, unsettled):
    job = applying(cast, stack)
    apply_exit_record(actor=WORKER, job=job, exit_code=0)
    end_applied(job, Applied([], Report(Convergence(count=unsettled))))
    return job.run


def half_canceled(cast, stack):
    job = applying(cast, stack)
    run_cancel(actor=cast.admin.actor, run=job.run)
    apply_exit_record(actor=WORKER, job=job, exit_code=1)
    end_canceled(job)
    return job.run


def mine(cast):
    return home_lists(Access(cast.requester.actor), AS_STORED)["mine"]


@pytest.mark.parametrize("unsettled", [0, 2])
def test_only_an_apply_that_did_not_fail_its_verification_is_green(cast, stack, unsettled):
    run = verified(cast, stack, unsettled)
    green = 'tone-success">'
    for path in (f"/runs/{run.pk}/", "/", "/stacks/", "/stacks/web/", "/stacks/web/runs/"):
        page = as_user(cast.requester).get(path).text
        pills = [each.partition("</span>")[0] for each in page.split(green)[1:]]
        assert any(each.endswith(">Applied") for each in pills) == (not unsettled), path
        assert (">Verification failed</span>" in page) == bool(unsettled), path
    opening = "Applied, but its verification failed 2 resources do not settle."
    assert (opening in read(cast.viewer, f"/runs/{run.pk}/")) == bool(unsettled)
    assert (run.pk in mine(cast)) == bool(unsettled)


def test_a_canceled_apply_names_who_canceled_it(cast, stack):
    run = half_canceled(cast, stack)
    event = Event.objects.get(action="run.canceled")
    assert (event.actor_name, event.actor_user_id) == ("admin", cast.admin.pk)
    assert [alert.facts for alert in alerts_in(event)] == [{"Canceled by": "admin"}]
    # As it was stored before the person was.
    run.transitions.filter(status="canceled").update(actor_name=WORKER.name)
    page = read(cast.viewer, f"/runs/{run.pk}/")
    assert "Canceled by admin during the apply" in page
    assert "Canceled · admin" in page


def test_a_killed_apply_names_both_people(cast, stack):
    job = applying(cast, stack)
    run_cancel(actor=cast.requester.actor, run=job.run)
    run_kill(actor=cast.admin.actor, run=job.run)
    end_canceled(job)
    said = "Canceled by requester during the apply, and killed by admin"
    assert said in read(cast.viewer, f"/runs/{job.run_id}/")


def test_a_half_canceled_apply_stays_at_home_until_the_next_plan(cast, stack):
    run_cancel(actor=cast.requester.actor, run=waiting(cast, stack))
    assert mine(cast) == []
    run = half_canceled(cast, stack)
    Run.objects.filter(pk=run.pk).update(ended_at=timezone.now() - timedelta(days=10))
    finish_plan(claim(plan_request(actor=cast.admin.actor, stack=stack, ref="topic")))
    assert mine(cast) == [run.pk]
    assert "Canceled part-way" in read(cast.requester, "/")
    plan_request(actor=cast.admin.actor, stack=stack)
    assert mine(cast) == []


def test_a_stale_plan_stays_at_home_until_its_requester_plans_again(cast, stack):
    run = waiting(cast, stack)
    variable_set(actor=SERVER_SHELL, stack=stack, name="size", value="xl")
    assert run_refresh(run).status == "stale"
    theirs = plan_request(actor=cast.admin.actor, stack=stack)
    assert f"Open the newer plan, run {theirs.pk}" in read(cast.requester, f"/runs/{run.pk}/")
    finish_plan(claim(theirs))
    assert mine(cast) == [run.pk]
    again = waiting(cast, stack)
    assert mine(cast) == [again.pk]


@pytest.mark.parametrize("edit", [dependency_add, dependency_remove])
def test_an_edited_dependency_is_not_blamed_on_outputs(cast, stack, edit):
    home = {"environment": cast.prod, "repository": stack.repository}
    upstream = stack_create(actor=SERVER_SHELL, slug="network", path="network", **home)
    if edit is dependency_remove:
        dependency_add(actor=SERVER_SHELL, stack=stack, upstream=upstream)
    run = waiting(cast, stack)
    edit(actor=SERVER_SHELL, stack=stack, upstream=upstream)
    said = "Since this plan, the stack's dependencies changed. Plan again."
    assert run_refresh(Run.objects.get(pk=run.pk)).error == said


@pytest.mark.parametrize(
    ("options", "label"),
    [
        ({"mode": "destroy"}, "Plan again, to destroy everything"),
        ({"mode": "refresh_only"}, "Plan again, to refresh only"),
        ({"replace": ["a.b", "a.c"]}, "Plan again, to replace 2 resources"),
        ({"ref": "topic"}, "Preview again"),
        (
            {"mode": "destroy", "targets": ["a.b"], "emergency": True, "reason": "Down"},
            "Plan again, to destroy 1 target, as an emergency",
        ),
    ],
)
def test_planning_again_says_what_it_repeats(cast, stack, options, label):
    run = fail(planning(cast, stack, **options))
    assert f"{label}</button>" in as_user(cast.requester).get(f"/runs/{run.pk}/").text


def test_the_form_to_plan_takes_over_a_run_s_options(cast, stack):
    run = fail(planning(cast, stack, replace=["a.b", "a.c"], reason="Rotate"))
    client = as_user(cast.requester)
    form = form_in(client.get("/stacks/web/plan/", {"like": run.pk}), having="replace")
    assert (form["replace"], form["reason"]) == ("a.b\r\na.c", "Rotate")
    for like in ("x", "9" * 30, "٣"):
        page = client.get("/stacks/web/plan/", {"like": like})
        assert form_in(page, having="replace")["replace"] == ""
