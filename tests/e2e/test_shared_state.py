"""Two stacks that point at one state."""

from apps.stacks.models import Stack
from apps.states.models import StateClaim
from apps.states.versions import versions_of
from tests.support import hcl

CODE = 'terraform {\n  backend "pg" {}\n}\nvariable "v" {}\n' + hcl.ONE_RESOURCE % "${var.v}"


def test_a_stack_cannot_write_the_state_of_another(portal, postgres, repo, slug):
    repo.commit({"main.tf": CODE})
    url, second = postgres.create_database(), f"second-{slug}"
    for name, host in ((slug, "127.0.0.1"), (second, "localhost")):
        portal.add_stack(name, repo)
        address = url.replace("127.0.0.1", host)
        portal.set_variable(name, "PG_CONN_STR", address, kind="env", secret=True)
        portal.set_variable(name, "v", name)
    portal.ship(slug)

    def start(kind):
        return portal.requester.ok("POST", f"/stacks/{second}/runs", kind=kind)

    said = f"This state belongs to another stack, {slug}."
    assert said in portal.plan(second, expect="blocked")["error"]
    assert said in portal.expect(start("drift"), "failed")["error"]
    removal = {"operation": "rm", "addresses": ["terraform_data.one"], "reason": "Tidying up"}
    operation = portal.requester.ok("POST", f"/stacks/{second}/operations", **removal)
    assert said in portal.expect(operation, "failed")["error"]
    portal.expect(start("doctor"), "finished")
    checks = portal.viewer.ok("GET", f"/stacks/{second}/doctor")["checks"]
    assert [each["status"] for each in checks if each["id"] == "backend.own-state"] == ["fail"]
    assert not versions_of(Stack.objects.get(slug=second)).exists()

    portal.plan(slug, expect="no_changes")
    portal.admin.ok("PATCH", f"/stacks/{second}/settings", workspace="blue")
    portal.ship(second)


def test_the_gate_refuses_once_the_state_has_become_anothers(portal, postgres, repo, slug):
    repo.commit({"main.tf": CODE})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "PG_CONN_STR", postgres.create_database(), kind="env", secret=True)
    portal.set_variable(slug, "v", "one")
    portal.ship(slug)
    removal = {"operation": "rm", "addresses": ["terraform_data.one"], "reason": "Tidying up"}
    asked = portal.requester.ok("POST", f"/stacks/{slug}/operations", **removal)
    operation = portal.approve(portal.expect(asked, "needs_approval"))
    plan = portal.approve(portal.plan(slug, mode="destroy"))
    claims = StateClaim.objects.filter(stack__slug=slug)
    claims.update(stack=Stack.objects.get(slug=portal.add_stack(f"owner-{slug}", repo)))

    for run in (operation, plan):
        assert "belongs to another stack" in portal.apply(run, expect="stale")["error"]
