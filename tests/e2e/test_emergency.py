import pytest

from apps.stacks.models import Stack

TWO_RESOURCES = 'resource "terraform_data" "urgent" {}\nresource "terraform_data" "later" {}\n'


@pytest.mark.parametrize("engine", ["tofu", "terraform"])
def test_an_emergency_applies_its_targets_through_a_freeze(portal, repo, slug, engine):
    repo.commit({"main.tf": TWO_RESOURCES})
    portal.add_stack(slug, repo, engine=engine)
    portal.admin.ok("POST", "/freezes", stack=slug, reason="Sale", ends_at="2999-01-01T00:00:00Z")
    usual = portal.approve(portal.plan(slug))
    held = portal.requester.call("POST", f"/runs/{usual['id']}/apply", digest=usual["digest"])
    assert (held.status_code, held.json()["code"]) == (409, "gate_freeze")

    run = portal.plan(slug, emergency=True, reason="Down", targets=["terraform_data.urgent"])
    portal.approver1.ok("POST", f"/runs/{run['id']}/approvals", digest=run["digest"])
    run = portal.apply(run)
    assert (run["emergency"], run["emergency_review"]) == (True, None)
    assert run["verification"] == "verified"
    assert "A fresh targeted plan would change no" in portal.page(f"/runs/{run['id']}/")
    made = Stack.objects.get(slug=slug).resources.values_list("address", flat=True)
    assert list(made) == ["terraform_data.urgent"]

    reviewed = portal.approver2.ok("POST", f"/runs/{run['id']}/emergency-review", note="Needed")
    assert reviewed["emergency_review"]["user"] == "approver2"
