"""Drift checks with real engines, on a cloud that is a folder."""

import json

from apps.drift.selectors import result_of, summary_of
from apps.drift.services import incident_revert
from apps.plans.models import SealedPlan
from apps.runs.models import Run
from apps.stacks.models import Stack
from apps.states.versions import held_version, version_prepare
from tests.support import hcl
from tests.support.portal import eventually

SECRET = "made-up-secret-4711"
FILE = """
variable "token" {
  sensitive = true
}

resource "local_file" "settings" {
  filename = "/cloud/%s"
  content  = "token=${var.token}"
}
"""
# Due for renewal from the moment that it is made.
CERTIFICATE = """
resource "tls_private_key" "web" {
  algorithm = "ED25519"
}

resource "tls_self_signed_cert" "web" {
  private_key_pem       = tls_private_key.web.private_key_pem
  validity_period_hours = 1
  early_renewal_hours   = 2
  allowed_uses          = ["server_auth"]
}

resource "terraform_data" "listener" {
  input = tls_self_signed_cert.web.cert_pem
}
"""


def check(portal, stack, expect="finished"):
    run = portal.requester.ok("POST", f"/stacks/{stack.slug}/runs", kind="drift")
    return Run.objects.get(pk=portal.expect(run, expect)["id"])


def record_as_not_yet_due(stack):
    """As if the certificate had come due since its apply, without waiting for that."""
    version = held_version(stack)
    state = json.loads(version.read())
    state["serial"] += 1
    content = json.dumps(state).replace('"ready_for_renewal": true', '"ready_for_renewal": false')
    version_prepare(run=version.run, content=content.encode()).save()


def test_a_deletion_opens_an_incident_that_a_revert_closes(portal, repo, slug):
    repo.commit({"main.tf": FILE % slug})
    portal.add_stack(slug, repo, engine="terraform")
    portal.set_variable(slug, "token", SECRET, secret=True)
    portal.ship(slug)
    stack = Stack.objects.get(slug=slug)
    state = held_version(stack)

    (portal.cloud / slug).unlink()
    run = check(portal, stack)
    incident = stack.incidents.get()
    assert (incident.address, incident.is_deleted) == ("local_file.settings", True)
    assert summary_of(stack).status == "drifted"
    assert SECRET not in incident.evidence_json + portal.log_of({"id": run.pk})
    assert SECRET not in str(portal.changes_of({"id": run.pk}))
    assert held_version(stack) == state
    assert not (portal.cloud / slug).exists()
    assert not SealedPlan.objects.filter(run=run).exists()

    revert = incident_revert(actor=portal.cast.requester.actor, incident=incident, note="A slip")
    waiting = portal.approve(portal.expect({"id": revert.pk}, "needs_approval"))
    check(portal, stack)
    assert stack.incidents.get().times_seen == 2
    portal.apply(waiting)
    eventually(lambda: summary_of(stack).status == "in_sync", "the check after the apply")
    assert stack.incidents.get().resolution == "clean"


def test_computed_changes_new_code_and_failures_are_told_from_drift(portal, repo, slug):
    repo.commit({"main.tf": CERTIFICATE})
    portal.ship(portal.add_stack(slug, repo))
    stack = Stack.objects.get(slug=slug)
    record_as_not_yet_due(stack)
    assert result_of(check(portal, stack)).outcome == "informational"
    assert summary_of(stack).status == "in_sync"

    repo.commit({"new.tf": hcl.ONE_RESOURCE % "merged"})
    assert result_of(check(portal, stack)).unapplied == 1
    assert summary_of(stack).status == "unapplied"

    repo.commit({"new.tf": 'resource "terraform_data" "one" { input = var.missing }\n'})
    check(portal, stack, "failed")
    assert summary_of(stack).status == "check_failed"
    assert not stack.incidents.exists()


def test_a_running_check_gives_way_to_a_plan_and_starts_again(portal, repo, slug):
    started = portal.cloud / f"{slug}.started"
    script = f"[ -e /cloud/{started.name} ] || {{ touch /cloud/{started.name}; exec sleep 600; }}"
    repo.commit(hcl.at_plan(f"{script}\necho '{{}}'"))
    portal.add_stack(slug, repo)
    checking = portal.requester.ok("POST", f"/stacks/{slug}/runs", kind="drift")
    eventually(started.exists, "the check to be under way")
    plan = portal.plan(slug)
    portal.expect(checking, "finished")
    stopped, planned, again = Stack.objects.get(slug=slug).jobs.all()
    assert (stopped.state, planned.run_id, again.run_id) == ("canceled", plan["id"], checking["id"])
    assert planned.ended_at <= again.claimed_at
