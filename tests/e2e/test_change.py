"""A change from request to applied, through the API, on real engines."""

import pytest

from apps.audit.models import Event
from apps.audit.services import chain_first_break
from apps.inventory.models import Output, Resource
from apps.runs.models import Job, Run

NOTHING = dict.fromkeys(
    ("create", "update", "delete", "replace", "read", "forget", "import", "move"), 0
)

SERVER = """
variable "size" {}
resource "terraform_data" "server" { triggers_replace = var.size }
resource "terraform_data" "label" { input = var.size }
output "size" { value = var.size }
"""


@pytest.mark.parametrize(
    ("each_portal", "engine"),
    [("postgres", "terraform"), pytest.param("sqlite", "tofu", marks=pytest.mark.smoke)],
    indirect=["each_portal"],
)
def test_a_change_is_planned_approved_and_applied(each_portal, repo, slug, engine):
    portal = each_portal
    commit = repo.commit({"live/main.tf": SERVER})
    portal.add_stack(slug, repo, path="live", engine=engine)
    assert portal.viewer.ok("GET", f"/stacks/{slug}/metrics")["plan_success_rate"] is None
    assert "size" in portal.plan(slug, expect="failed")["error"]

    portal.set_variable(slug, "size", "small")
    first = portal.ship(slug)
    assert (first["commit"], first["summary"]) == (commit, NOTHING | {"create": 2})
    portal.plan(slug, expect="no_changes")

    portal.set_variable(slug, "size", "large")
    second = portal.ship(slug)
    assert second["summary"] == NOTHING | {"update": 1, "replace": 1}
    changes = portal.changes_of(second)["changes"]
    assert [change["action"] for change in changes] == ["replace", "update"]
    assert "terraform_data.server: created after" in portal.log_of(second)

    assert list(Run.objects.get(pk=second["id"]).transitions.values_list("status", flat=True)) == [
        *("queued", "planning", "needs_approval", "approved"),
        *("apply_queued", "applying", "verifying", "applied"),
    ]
    progress = Job.objects.get(run=second["id"], phase="apply").progress
    assert {(each["action"], each["status"]) for each in progress} == {
        ("replace", "done"),
        ("update", "done"),
    }
    assert Resource.objects.filter(stack__slug=slug).count() == 2
    assert Output.objects.get(stack__slug=slug).value_json == '"large"'
    metrics = portal.viewer.ok("GET", f"/stacks/{slug}/metrics")
    assert metrics["plan_success_rate"] == 0.75
    assert (metrics["apply_success_rate"], metrics["replaces_applied"]) == (1, 1)
    assert metrics["lock_wait_seconds"] == 0
    assert Event.objects.filter(run_id=second["id"], action="gate.passed").count() == 1
    assert chain_first_break() is None
    assert not list((portal.data_dir / "work").glob(f"*-{second['id']}"))
