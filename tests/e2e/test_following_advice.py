"""What the doctor advises can be done, and ends its finding. Engines and sandbox are real."""

import html
import re

import pytest
from django.test import override_settings

from apps.audit.models import Event
from apps.receipts.models import Receipt
from tests.support.net import TEST_PORTS
from tests.support.runs import as_user, read
from tests.support.sites import serve_site

HALF_MADE = """
variable "size" {}
resource "terraform_data" "disk" {
  for_each = toset(["a b", "c"])
  input    = var.size
  provisioner "local-exec" { command = "exit ${each.key == "c" ? 0 : 1}" }
}
"""
TAINTED = 'terraform_data.disk["a b"]'


def check(portal, slug, kind):
    run = portal.requester.ok("POST", f"/stacks/{slug}/runs", kind=kind)
    return portal.expect(run, "finished")


def doctor(portal, slug):
    report = portal.viewer.ok("GET", f"/runs/{check(portal, slug, 'doctor')['id']}/doctor")
    return {each["id"]: each["status"] for each in report["checks"]}


def untaint_links(user, path):
    links = re.findall(r'href="([^"]+/untaint/\?[^"]+)"', as_user(user).get(path).text)
    return [html.unescape(link) for link in links]


def test_untaint_writes_to_a_stacks_own_backend(portal_in_process, postgres, repo, slug):
    portal = portal_in_process
    repo.commit({"main.tf": HALF_MADE, "backend.tf": 'terraform {\n  backend "pg" {}\n}\n'})
    portal.add_stack(slug, repo, workspace="blue")
    portal.set_variable(slug, "size", "large")
    portal.set_variable(slug, "conn_str", postgres.create_database(), kind="backend", secret=True)
    with override_settings(
        SANDBOX_LOOPBACK_PORTS=(TEST_PORTS, range(postgres.port, postgres.port + 1))
    ):
        portal.ship(slug, "failed")
        asked = {"operation": "untaint", "reason": "It works", "addresses": [TAINTED]}
        run = portal.requester.ok("POST", f"/stacks/{slug}/operations", **asked)
        portal.apply(portal.approve(portal.expect(run, "needs_approval")))
        portal.plan(slug, "no_changes")


@pytest.mark.parametrize("engine", ["tofu", "terraform"])
def test_untaint_and_a_clean_plan_settle_a_failed_apply(portal_in_process, repo, slug, engine):
    portal, operations = portal_in_process, f"/stacks/{slug}/operations"
    repo.commit({"main.tf": HALF_MADE})
    portal.add_stack(slug, repo, engine=engine)
    portal.set_variable(slug, "size", "large")
    failed = portal.ship(slug, "failed")
    found = doctor(portal, slug)
    assert (found["history.last-apply"], found["state.tainted"]) == ("fail", "warn")

    replacing = portal.plan(slug)
    link = f"/stacks/{slug}/state/untaint/?addresses=terraform_data.disk%5B%22a%20b%22%5D"
    runs = [f"/runs/{each['id']}/" for each in (failed, replacing)]
    tabs = [f"/stacks/{slug}/{tab}/" for tab in ("health", "resources")]
    for path in (*runs, *tabs):
        assert set(untaint_links(portal.cast.requester, path)) == {link}, path
        assert untaint_links(portal.cast.viewer, path) == []
    assert TAINTED in read(portal.cast.requester, link)

    asked = {"operation": "untaint", "reason": "It works"}
    wrong = portal.requester.ok("POST", operations, **asked, addresses=["terraform_data.disk"])
    assert f"These are: {TAINTED}." in portal.expect(wrong, "failed")["error"]
    run = portal.requester.ok("POST", operations, **asked, addresses=[TAINTED])
    run = portal.expect(run, "needs_approval")
    rehearsed = portal.viewer.ok("GET", f"/runs/{run['id']}/operation")
    effect = {"address": TAINTED, "change": "changed", "detail": "no longer tainted"}
    assert (rehearsed["affected"], rehearsed["suggestion"]) == ([effect], "")
    assert (rehearsed["plan_error"], run["summary"]["replace"]) == ("", 0)
    portal.approver1.ok("POST", f"/runs/{run['id']}/approvals", digest=run["digest"])
    assert not portal.requester.call("POST", f"/runs/{run['id']}/apply", digest=run["digest"]).ok
    portal.approver2.ok("POST", f"/runs/{run['id']}/approvals", digest=run["digest"])
    portal.apply(run)
    assert "The taint is taken off" in read(portal.cast.viewer, f"/runs/{run['id']}/receipt/")
    assert Event.objects.filter(run_id=run["id"], action="state.untaint").exists()

    portal.plan(slug, "no_changes")
    found = doctor(portal, slug)
    assert (found["history.last-apply"], found["state.tainted"]) == ("pass", "pass")


def test_the_probes_run_again_and_the_receipt_stays(portal_in_process, repo, slug, settings):
    portal, probes = portal_in_process, f"/stacks/{slug}/probes"
    settings.PROBE_LOOPBACK = True
    with serve_site() as site:
        repo.commit({"main.tf": f'output "url" {{ value = "{site.url}" }}'})
        portal.add_stack(slug, repo)
        # It answers 503 twice, and then 200.
        starting = {"name": "Shop", "target": "${output.url}/starting", "retries": 0}
        probe = portal.admin.ok("POST", probes, **starting)
        applied = portal.ship(slug)
        signed = list(Receipt.objects.values())
        again = check(portal, slug, "probes")
        assert not portal.viewer.ok("GET", f"/runs/{again['id']}/probes")["passed"]
        assert doctor(portal, slug)["history.probes"] == "fail"
        assert "failed its verification" in read(portal.cast.viewer, "/governance/")
        for path in (f"/runs/{applied['id']}/", f"/stacks/{slug}/health/"):
            assert "Run the probes again" in read(portal.cast.requester, path)
        clicked = as_user(portal.cast.requester).post(f"/stacks/{slug}/settings/probes/run/")
        again = portal.expect({"id": int(clicked.url.split("/")[2])}, "finished")
        assert site.asked == ["/starting"] * 3

    assert "Every probe passed" in read(portal.cast.viewer, f"/runs/{again['id']}/")
    assert f"in run {again['id']}. Every probe" in read(
        portal.cast.viewer, f"/runs/{applied['id']}/"
    )
    assert doctor(portal, slug)["history.probes"] == "pass"
    assert "No stack needs attention" in read(portal.cast.viewer, "/governance/")
    assert portal.run(applied)["verification"] == "failed"
    assert list(Receipt.objects.values()) == signed != []
    event = Event.objects.get(run_id=again["id"], action="probe.checked")
    assert event.details == {"probes": {"Shop": True}}

    assert portal.viewer.ok("GET", probes)[0]["last_result"]["run"] == again["id"]
    portal.admin.ok("PUT", f"{probes}/{probe['id']}", name="Shop", target="${output.url}/other")
    assert portal.viewer.ok("GET", probes)[0]["last_result"] is None
