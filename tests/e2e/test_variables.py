"""Pasted, unmarked and changed secrets, with a real engine."""

import json

from tests.support import hcl

SHOP = """
variable "licence" { sensitive = true }
variable "smtp" {}
variable "token_name" {}
variable "max_tokens" {}

resource "terraform_data" "invoices" {
  input = { name = var.token_name, memory = var.max_tokens, licence = var.licence, smtp = var.smtp }
}
"""
PASTED = """
licence    = "CANARY in plain words"
smtp       = { port = 2525, password = "CANARY-smtp" }
token_name = "invoices"
max_tokens = 8192
"""


def test_a_paste_hides_what_is_secret_and_nothing_else(portal, repo, slug):
    repo.commit({"main.tf": SHOP})
    portal.plan(portal.add_stack(slug, repo), "failed")
    path = f"/stacks/{slug}/variables"
    saved = portal.admin.ok("POST", path, syntax="tfvars", text=PASTED)
    assert [each["name"] for each in saved if each["secret"]] == ["licence", "smtp"]

    run = portal.plan(slug)
    changes = json.dumps(portal.changes_of(run))
    assert "terraform_data.invoices" in changes
    assert "8192" in changes
    elsewhere = [portal.viewer.ok("GET", each) for each in (path, f"/audit?stack={slug}")]
    assert "CANARY" not in changes + portal.log_of(run) + json.dumps(elsewhere)


def test_an_unmarked_value_is_shown_again(portal, repo, slug):
    code = 'variable "queue" {}\nresource "terraform_data" "%s" { input = var.queue }\n'
    repo.commit({"main.tf": code % "one"})
    portal.set_variable(portal.add_stack(slug, repo), "queue", "late-invoices", secret=True)
    assert "late-invoices" not in json.dumps(portal.changes_of(portal.ship(slug)))

    portal.set_variable(slug, "queue", "late-invoices", secret=False)
    repo.commit({"main.tf": code % "other"})
    assert "late-invoices" in json.dumps(portal.changes_of(portal.plan(slug)))


def test_a_secret_pointed_elsewhere_after_approval_never_reaches_the_apply(portal, repo, slug):
    repo.commit({"main.tf": hcl.shell_resource("use", f'echo "$DATABASE_URL" > /cloud/{slug}')})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "DATABASE_URL", "postgres://first", kind="env", secret=True)
    portal.set_variable(slug, "CLOUD_TOKEN", "made-up", kind="env", secret=True, rotates=True)
    run = portal.approve(portal.plan(slug))
    assert portal.viewer.ok("GET", f"/runs/{run['id']}/target")["rotating"] == ["CLOUD_TOKEN"]

    portal.set_variable(slug, "DATABASE_URL", "postgres://other", kind="env")
    refusal = portal.requester.call("POST", f"/runs/{run['id']}/apply", digest=run["digest"])
    assert "a secret environment variable changed" in refusal.text
    portal.expect(run, "stale")
    assert not (portal.cloud / slug).exists()
