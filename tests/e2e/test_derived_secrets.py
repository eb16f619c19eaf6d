"""Nothing that the code computes from a secret variable is shown, wherever it ends up."""

import json

from apps.stacks.models import MaskingRecord, Stack
from apps.states.versions import versions_of
from iacportal.tf.formats.jsontext import leaf_texts
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.state_masks import attributes_of
from tests.support.portal import eventually

MAIN = """
variable "pw" {}
locals {
  settings = { user = "plain-user", pass = lower(var.pw) }
}
resource "terraform_data" "gzip" { input = base64gzip("PW=${var.pw}") }
resource "terraform_data" "utf16" { input = textencodebase64(var.pw, "UTF-16LE") }
resource "terraform_data" "local" { input = local.settings }
resource "terraform_data" "short" { input = substr(var.pw, -2, 2) }
resource "terraform_data" "plain" { input = "nothing to hide" }
resource "random_pet" "named" { prefix = var.pw }
resource "terraform_data" "later" { input = strrev(random_pet.named.id) }
resource "terraform_data" "keyed" { for_each = toset([replace(var.pw, "-", "_")]) }
resource "terraform_data" "script" {
  provisioner "local-exec" { command = "echo ${var.pw} | tr A-Z a-z | tr - =" }
}
module "inner" {
  source = "./inner"
  given  = var.pw
}
output "loud" { value = module.inner.loud }
output "user" { value = local.settings.user }
"""
INNER = """
variable "given" {}
resource "terraform_data" "held" { input = "${upper(var.given)}!" }
output "loud" { value = terraform_data.held.output }
"""
READER = """
data "terraform_remote_state" "up" {
  backend = "http"
  config  = { address = "%s" }
}
resource "terraform_data" "app" { input = %s }
"""
CODE = {"main.tf": MAIN, "inner/main.tf": INNER}


def computed(slug):
    """From every version of the state."""
    found = set()
    for version in versions_of(Stack.objects.get(slug=slug)):
        for resource in parse_state(version.read()).resources:
            for each in resource.instances:
                found.update(leaf_texts([attributes_of(each).get("input"), each.index_key]))
    return {text for text in found if len(text) > 2} - {"plain-user", "nothing to hide"}


def everything_shown(portal, slug):
    stack = Stack.objects.get(slug=slug)
    texts = [portal.page(f"/stacks/{slug}/{tab}") for tab in ("", "resources/")]
    texts += [portal.admin.ok("GET", f"/stacks/{slug}/{part}") for part in ("outputs", "resources")]
    for run in stack.runs.all():
        texts += [portal.page(f"/runs/{run.pk}/"), portal.log_of({"id": run.pk})]
        texts += [portal.admin.ok("GET", f"/runs/{run.pk}{part}") for part in ("", "/changes")]
        texts += run.changes.values_list("diff_json", "search_text")
    versions = list(versions_of(stack))
    for version in versions[1:]:
        query = f"before={version.pk}&after={versions[0].pk}"
        texts.append(portal.page(f"/stacks/{slug}/state/compare/?{query}"))
    return "\n".join(leaf_texts([list(t) if isinstance(t, tuple) else t for t in texts]))


def assert_hidden(portal, slug, *, from_provisioner=True):
    shown = everything_shown(portal, slug)
    secrets = computed(slug)
    assert len(secrets) >= 7
    if not from_provisioner:
        shown = shown.replace("canary=", "")
    for text in (*secrets, "canary", "yranac", '"Zq"'):
        at = shown.lower().find(text.lower())
        assert at < 0, shown[max(at - 200, 0) : at + 100]
    assert "nothing to hide" in shown
    assert "plain-user" in shown


def test_computed_values_stay_hidden_until_their_code_is_gone(portal, repo, slug):
    repo.commit(CODE)
    portal.add_stack(slug, repo, engine="terraform")
    for value in ("CANARY-First-Zq", "CANARY-Second-Zq"):
        portal.set_variable(slug, "pw", value, secret=True)
        run = portal.ship(slug)
    assert Stack.objects.get(slug=slug).verifications.get(run=run["id"]).verdict == "verified"
    portal.plan(slug, "no_changes")
    repo.commit({"main.tf": 'variable "pw" {}\n'})
    portal.ship(slug)

    assert_hidden(portal, slug)


def test_marking_a_variable_hides_it_in_earlier_runs_and_from_readers(portal, repo, slug):
    reader = f"{slug}-reader"
    address = f"{portal.url}/state/{slug}"
    reads = "data.terraform_remote_state.up.outputs"
    repo.commit({**CODE, "reader/main.tf": READER % (address, f"{reads}.loud")})
    portal.add_stack(slug, repo)
    for value in ("CANARY-First-Zq", "CANARY-Second-Zq"):
        portal.set_variable(slug, "pw", value)
        portal.ship(slug)
    assert "canary-second-zq" in everything_shown(portal, slug)

    portal.set_variable(slug, "pw", "CANARY-Second-Zq", secret=True)

    behind = MaskingRecord.objects.filter(stack__slug=slug, is_behind=True)
    eventually(lambda: not behind.exists(), "the earlier runs to be masked")
    # What a shell made of it back then cannot be told from any other output.
    assert_hidden(portal, slug, from_provisioner=False)
    portal.add_stack(reader, repo, path="reader")
    portal.admin.ok("PUT", f"/stacks/{reader}/dependencies/{slug}")
    failed = portal.plan(reader, "failed")
    assert 'The output "loud" of an upstream stack is withheld' in failed["error"]
    assert "The portal withholds an output" in portal.page(f"/runs/{failed['id']}/")
    repo.commit({"reader/main.tf": READER % (address, f"try({reads}.loud, {reads}.user)")})
    page = portal.page(f"/runs/{portal.plan(reader)['id']}/")
    assert "plain-user" in page
    assert "This plan was made without it" in page

    portal.set_variable(slug, "pw", "CANARY-Second-Zq", secret=False)
    portal.plan(slug, "no_changes")
    assert "CANARY-SECOND-ZQ!" in json.dumps(portal.admin.ok("GET", f"/stacks/{slug}/outputs"))
    assert "CANARY-SECOND-ZQ!" in json.dumps(portal.changes_of(portal.plan(reader)))


def test_errors_quote_nothing_that_is_computed(portal, repo, slug):
    repo.commit(
        {
            "main.tf": """
variable "pw" {}
resource "terraform_data" "parsed" { input = cidrhost(lower(var.pw), 1) }
resource "tls_private_key" "checked" { algorithm = lower(var.pw) }
resource "terraform_data" "other" { input = cidrhost("not-a-network", 1) }
"""
        }
    )
    portal.set_variable(portal.add_stack(slug, repo), "pw", "CANARY-Value", secret=True)
    said = json.dumps(run := portal.plan(slug, "failed")) + portal.log_of(run)
    assert "not-a-network" in said
    repo.commit(
        {
            "main.tf": """
variable "pw" {}
resource "terraform_data" "parsed" { input = cidrhost(lower(var.pw), 1) }
resource "tls_private_key" "checked" { algorithm = lower(var.pw) }
"""
        }
    )
    said += json.dumps(run := portal.plan(slug, "failed")) + portal.log_of(run)
    assert "computed from a secret variable" in said
    repo.commit(
        {
            "main.tf": """
variable "pw" {}
resource "terraform_data" "fails" {
  provisioner "local-exec" { command = "echo ${lower(var.pw)}; exit 3" }
}
"""
        }
    )
    run = portal.ship(slug, expect="failed")
    assert "exit status 3" in run["error"]
    assert "canary" not in (said + json.dumps(run) + portal.log_of(run)).lower()


def test_a_host_that_also_stands_beside_a_password_reaches_its_reader(portal, repo, slug):
    up = f"{slug}-up"
    upstream = """
locals { host = "db.example.test" }
resource "random_password" "p" { length = 20 }
resource "terraform_data" "connection" {
  triggers_replace = jsonencode({ host = local.host, password = random_password.p.result })
}
output "db_host" { value = local.host }
"""
    reads = "data.terraform_remote_state.up.outputs.db_host"
    repo.commit({"up/main.tf": upstream, "main.tf": READER % (f"{portal.url}/state/{up}", reads)})
    portal.ship(portal.add_stack(up, repo, path="up"))
    portal.admin.ok("PUT", f"/stacks/{portal.add_stack(slug, repo)}/dependencies/{up}")

    assert "db.example.test" in json.dumps(portal.changes_of(portal.plan(slug)))
    assert "db.example.test" in json.dumps(portal.admin.ok("GET", f"/stacks/{up}/outputs"))
