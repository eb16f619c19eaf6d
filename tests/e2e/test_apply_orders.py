"""The real scheduler starts an ordered apply, and a real worker carries it out."""

from datetime import timedelta

from django.utils import timezone

from tests.support import hcl
from tests.support.portal import eventually


def test_a_plan_is_applied_with_nobody_there(portal, repo, slug):
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "first"})
    portal.add_stack(slug, repo)
    run = portal.plan(slug)
    soon = (timezone.now() + timedelta(seconds=3)).isoformat()
    terms = {"digest": run["digest"], "apply_when_approved": True, "not_before": soon}
    portal.requester.ok("POST", f"/runs/{run['id']}/apply", **terms)
    portal.approve(run)
    eventually(lambda: portal.run(run)["started_by"], "the scheduler to start it")
    starter = portal.expect(run, "applied")["started_by"]
    receipt = portal.viewer.ok("GET", f"/runs/{run['id']}/receipt")["content"]
    assert (receipt["started_by"], starter["name"]) == (starter, "requester")
