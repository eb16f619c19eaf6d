"""No secret reaches a page, a reply, a log or the database's files."""

import html
import json

import pytest

from apps.stacks.models import Stack
from apps.states.versions import versions_of
from iacportal.tf.formats.state import parse_state
from tests.e2e.conftest import ON_SQLITE
from tests.support import hcl

pytestmark = ON_SQLITE
ENGINES = pytest.mark.parametrize("engine", ["tofu", "terraform"])

LEAKY = """
variable "api_key" { sensitive = true }
variable "unmarked" {}
variable "fallback" {
  default   = "CANARY-default-value"
  sensitive = true
}
resource "terraform_data" "holder" { input = var.api_key }
resource "terraform_data" "reader" { input = terraform_data.holder.output }
resource "terraform_data" "plain" { input = "uses ${var.unmarked}" }
resource "null_resource" "watcher" { triggers = { key = var.api_key, other = var.fallback } }
resource "random_password" "db" {
  length  = 24
  keepers = { key = var.api_key }
}
resource "tls_private_key" "signing" { algorithm = "ED25519" }
resource "random_pet" "named" { prefix = var.api_key }
resource "local_file" "config" {
  filename = "config.txt"
  content  = var.api_key
}
resource "local_sensitive_file" "fixed" {
  filename = "fixed.txt"
  content  = "CANARY-in-the-code"
}
resource "terraform_data" "chatty" {
  triggers_replace = [random_password.db.result]
  provisioner "local-exec" {
    command     = "echo \\"generated $P and $FROM_ENV\\""
    environment = { P = nonsensitive(random_password.db.result) }
  }
}
output "marked" {
  value     = var.api_key
  sensitive = true
}
output "copied" { value = terraform_data.holder.output }
"""

FAILS_AT_PLAN = """
variable "api_key" { sensitive = true }
resource "terraform_data" "address" { input = cidrhost(var.api_key, 4) }
resource "tls_private_key" "wrong" { algorithm = var.api_key }
resource "terraform_data" "quoted" { input = [sensitive("CANARY-quoted"), 2 * "two"] }
"""

FAILS_AT_APPLY = """
variable "api_key" { sensitive = true }
resource "random_password" "born" { length = 24 }
resource "terraform_data" "fails" {
  provisioner "local-exec" {
    command     = "echo ${var.api_key} \\"$P\\"; exit 3"
    environment = { P = random_password.born.result }
  }
}
"""


@pytest.fixture
def portal(running_portal):
    """On SQLite, where the whole database is a file that can be searched."""
    with running_portal("sqlite") as portal:
        yield portal


def everything_shown(portal, slug):
    runs = list(Stack.objects.get(slug=slug).runs.values("id"))
    paths = [f"/stacks/{slug}/{tab}" for tab in ("", "resources/", "settings/")]
    texts = [portal.page(path) for path in [*paths, *(f"/runs/{run['id']}/" for run in runs)]]
    for run in runs:
        for part in ("", "/changes", "/log"):
            texts.append(portal.admin.call("GET", f"/runs/{run['id']}{part}").text)
    files = [
        portal.log,
        *portal.data_dir.glob("portal.sqlite3*"),
        *portal.data_dir.glob("bundles/*"),
    ]
    return "\n".join(texts + [file.read_bytes().decode("latin-1") for file in files])


def generated(slug):
    """The passwords and keys in every version of the stack's state."""
    found = set()
    for version in versions_of(Stack.objects.get(slug=slug)):
        for resource in parse_state(version.read()).resources:
            attributes = resource.instances[0].attributes
            if resource.type == "random_password":
                found.add(attributes["result"])
            elif resource.type == "tls_private_key":
                found.add(attributes["private_key_pem"].splitlines()[1])
    return found


def assert_hidden(portal, slug, *, generated_count=0):
    shown, secrets = everything_shown(portal, slug), generated(slug)
    assert len(secrets) == generated_count
    for secret in ("CANARY", *secrets):
        for spelling in (secret, html.escape(secret), json.dumps(secret)[1:-1]):
            at = shown.find(spelling)
            assert at < 0, shown[max(at - 200, 0) : at + 100]


@ENGINES
def test_two_rounds_of_plan_and_apply_show_no_secret(portal, repo, slug, engine):
    repo.commit({"main.tf": LEAKY})
    portal.add_stack(slug, repo, engine=engine)
    for round_name in ("first", "second"):
        portal.set_variable(slug, "api_key", f"CANARY-{round_name}-key", secret=True)
        portal.set_variable(slug, "unmarked", f"CANARY-{round_name}-unmarked", secret=True)
        portal.set_variable(slug, "FROM_ENV", f"CANARY-{round_name}-env", kind="env", secret=True)
        run = portal.ship(slug)

    assert "(provisioner): generated" in portal.log_of(run)
    assert_hidden(portal, slug, generated_count=3)


@ENGINES
def test_errors_show_no_secret(portal, repo, slug, engine):
    repo.commit({"main.tf": FAILS_AT_PLAN, "terraform.tfvars": 'api_key = "CANARY-in-tfvars"\n'})
    assert portal.plan(portal.add_stack(slug, repo, engine=engine), "failed")["diagnostics"]
    repo.commit({"main.tf": FAILS_AT_APPLY})
    assert "exit status 3" in portal.ship(slug, expect="failed")["error"]

    assert_hidden(portal, slug, generated_count=1)


def test_wild_provisioner_output_is_logged_as_plain_text(portal, repo, slug):
    command = (
        "echo before; for size in 5000000 60000; do "
        "head -c $size /dev/zero | tr '\\0' x; echo; done; "
        "printf 'bad \\377\\376 \\0 nul\\n'; "
        "echo '<script>alert(1)</script>'; "
        'printf %s "$KEY" | head -c 9; sleep 0.3; printf "%s\\n" "$KEY" | tail -c +10; echo after'
    )
    repo.commit({"main.tf": hcl.shell_resource("wild", command)})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "KEY", "CANARY-split-across-writes", kind="env", secret=True)
    run = portal.ship(slug)

    log = portal.log_of(run)
    assert log.index("): before") < log.index("xxxx") < log.index("): bad") < log.index("): after")
    # The engines themselves drop a provisioner's line of more than 64 kB from their events.
    assert "[56,000 more characters left out]" in log
    assert "\0" not in log
    assert "<script>alert" not in portal.page(f"/runs/{run['id']}/")
    assert "across-writes" not in log
    assert_hidden(portal, slug)
