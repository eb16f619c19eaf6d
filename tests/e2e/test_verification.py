"""What is checked after an apply, on real engines and a site on loopback."""

import pytest

from apps.audit.models import Event
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.states.locks import lock_of
from apps.verification.models import Verification
from tests.support.sites import BODY, serve_site

SHOP = """
variable "url" {}
variable "password" { sensitive = true }
resource "terraform_data" "shop" { input = var.password }
resource "terraform_data" "cache" {}
output "url" { value = var.url }
output "password" {
  value     = var.password
  sensitive = true
}
"""
RESTLESS = 'resource "terraform_data" "stamp" { triggers_replace = uuid() }'
PASSWORD = "made-up-password-4417"


def verification(portal, run):
    return portal.viewer.ok("GET", f"/runs/{run['id']}/verification")


def test_an_apply_is_verified_by_a_fresh_plan_and_probes(portal, repo, slug):
    probes = f"/stacks/{slug}/probes"
    with serve_site() as site:
        repo.commit({"main.tf": SHOP, "site.auto.tfvars": f'url = "{site.url}"'})
        portal.add_stack(slug, repo)
        portal.set_variable(slug, "password", PASSWORD, secret=True)
        portal.admin.ok("POST", probes, name="up", target="${output.url}/up", expect_text="well")
        first = portal.ship(slug)
        found = verification(portal, first)
        assert (found["verdict"], found["counts"]["done"]) == ("verified", 2), found
        assert site.asked == ["/up"]

        repo.commit({"stamp.tf": RESTLESS})
        portal.admin.ok("POST", probes, name="moved", target="${output.url}/moved", retries=0)
        portal.admin.ok("POST", probes, name="gone", kind="dns", target="${output.host}")
        second = portal.ship(slug, replace=["terraform_data.cache"])
        found = verification(portal, second)
        assert found["verdict"] == "failed"
        assert [(e["address"], e["attributes"]) for e in found["convergence"]["unsettled"]] == [
            ("terraform_data.stamp", ["triggers_replace"])
        ]
        gone, moved, up = found["probing"]["results"]
        assert "no output named host" in gone["detail"]
        assert (moved["passed"], up["passed"]) == (False, True)
        page = portal.page(f"/runs/{second['id']}/")
        assert "Verification failed" in page
        kept = (
            page + portal.log_of(second) + str(Verification.objects.get(run=second["id"]).content)
        )
        assert BODY not in kept
        assert PASSWORD not in kept
        # The receipt is issued a moment after the run has ended.
        events = Event.objects.filter(run_id=second["id"]).exclude(action="receipt.issued")
        actions = events.values_list("action", flat=True)
        assert list(actions)[-2:] == ["verification.failed", "run.applied"]

        doctor = portal.requester.ok("POST", f"/stacks/{slug}/runs", kind="doctor")
        portal.expect(doctor, "finished")
        assert "2 of 3 boundary probes failed" in portal.page(f"/runs/{doctor['id']}/")
        site.asked.clear()
        found = verification(portal, portal.ship(slug, mode="destroy"))
        assert (found["verdict"], site.asked) == ("verified", [])
        assert found["probing"]["skipped_after_destroy"]


WHO_PLANS = """
data "external" "who" {
  program = ["sh", "-c", <<-EOT
    echo "$WHO $(ls /iacportal/inputs)" >> /cloud/SLUG-planners
    if [ -e /cloud/SLUG-applier ]; then echo "refused $KEY" >&2; exit 1; fi
    echo {}
  EOT
  ]
}
resource "terraform_data" "one" {
  provisioner "local-exec" { command = "touch /cloud/SLUG-$WHO" }
}
"""


def test_a_fresh_plan_has_plan_credentials_and_its_failure_leaves_the_run_applied(
    portal, repo, slug
):
    repo.commit({"main.tf": WHO_PLANS.replace("SLUG", slug)})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "WHO", "planner", kind="env", phase="plan")
    portal.set_variable(slug, "KEY", PASSWORD, kind="env", phase="plan", secret=True)
    portal.set_variable(slug, "WHO", "applier", kind="env", phase="apply")
    portal.set_variable(slug, "ADMIN_KEY", "made-up-key", kind="file", phase="apply")
    run = portal.ship(slug)

    assert (portal.cloud / f"{slug}-planners").read_text().split() == ["planner", "planner"]
    found = verification(portal, run)
    assert (found["verdict"], run["error"]) == ("unverified", None)
    assert "The fresh plan failed" in found["convergence"]["problem"]
    assert "refused (sensitive)" in portal.log_of(run)
    assert Run.objects.get(pk=run["id"]).diagnostics == []
    assert lock_of(Stack.objects.get(slug=slug)) is None


BEFORE = """
resource "terraform_data" "old" {}
resource "terraform_data" "left" {}
"""
AFTER = """
resource "terraform_data" "new" {}
moved {
  from = terraform_data.old
  to   = terraform_data.new
}
removed {
  from = terraform_data.left
  lifecycle { destroy = false }
}
resource "terraform_data" "found" {}
import {
  to = terraform_data.found
  id = "found"
}
resource "terraform_data" "fine" {}
resource "terraform_data" "broken" {
  provisioner "local-exec" { command = "exit 1" }
}
resource "terraform_data" "later" { input = terraform_data.broken.id }
"""


@pytest.mark.parametrize("engine", ["tofu", "terraform"])
def test_a_failed_apply_accounts_for_each_approved_change(portal, repo, slug, engine):
    repo.commit({"main.tf": BEFORE})
    portal.add_stack(slug, repo, engine=engine)
    assert "has no probes" in verification(portal, portal.ship(slug))["summary"]
    repo.commit({"main.tf": AFTER})
    found = verification(portal, portal.ship(slug, expect="failed"))

    statuses = {each["address"].split(".")[1]: each["status"] for each in found["resources"]}
    assert list(statuses.items())[:2] == [("broken", "failed"), ("later", "not_started")]
    assert [statuses[name] for name in ("new", "left", "found", "fine")] == ["done"] * 4
    assert found["verdict"] is None
