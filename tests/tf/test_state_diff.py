"""Comparing raw states: what is told, and what never is."""

import hashlib
import json

import pytest

from iacportal.tf.formats import jsontext
from iacportal.tf.formats.state import parse_state
from iacportal.tf.masking.generated import scrubbed_config
from iacportal.tf.masking.secrets import Scrubber
from iacportal.tf.states.comparison import MAX_ROW_CHARACTERS, MAX_ROWS, StateDiff
from tests.support.state_resources import stored
from tests.support.states import output, state_file
from tests.tf.stacks import Stack
from tests.tools.jobs import both_engines

LEAKY = """
variable "key" { sensitive = true }
variable "size" {}
variable "fallback" {
  default   = "CANARY-by-default"
  sensitive = true
}
resource "terraform_data" "holder" { input = { key = var.key, size = var.size } }
resource "terraform_data" "reader" { input = "uses ${terraform_data.holder.output.key}" }
resource "terraform_data" "watcher" { triggers_replace = [var.key, var.fallback] }
resource "random_pet" "label" { prefix = var.key }
resource "random_password" "made" {
  length  = 22
  special = false
  keepers = { key = var.key }
}
resource "terraform_data" "login" { input = nonsensitive(random_password.made.result) }
resource "tls_private_key" "signer" { algorithm = "ED25519" }
resource "local_file" "note" {
  filename = "note.txt"
  content  = var.key
}
resource "local_sensitive_file" "written" {
  filename = "written.txt"
  content  = "CANARY-written-out"
}
output "open" { value = terraform_data.holder.output }
output "closed" {
  value     = var.key
  sensitive = true
}
"""


def differences(before, after, scrubber=None):
    diff = StateDiff(parse_state(before), parse_state(after), scrubber or Scrubber())
    return {each.address: each for each in diff.page(1, 1000)}


def shown(before, after, scrubber=None):
    return jsontext.encode(differences(before, after, scrubber)).decode()


def holding(*resources, **members):
    return state_file(resources=resources, **members)


def attributes(content, resource_type):
    [resource] = (
        each for each in json.loads(content)["resources"] if each["type"] == resource_type
    )
    return resource["instances"][0]["attributes"]


def without_schema_marks(content):
    """As engines wrote it before they recorded the marks of a provider's schema."""
    state = json.loads(content)
    for resource in state["resources"]:
        if resource["type"] in ("random_password", "tls_private_key", "local_sensitive_file"):
            resource["instances"][0]["sensitive_attributes"] = []
    return json.dumps(state).encode()


@both_engines
def test_no_secret_of_a_real_state_is_shown(tmp_path, engine):
    stack, states = Stack(tmp_path, engine, LEAKY), []
    for key, size in (("CANARY-first", "small"), ("CANARY-second", "large")):
        assert stack.step("apply", "-auto-approve", key=key, size=size).exit_code == 0
        states.append(stack.state())
    secrets = ["CANARY", hashlib.sha256(b"CANARY-first").hexdigest()]
    for state in states:
        password = attributes(state, "random_password")
        secrets += [password["result"], password["bcrypt_hash"]]
        secrets.append(attributes(state, "tls_private_key")["private_key_pem"].splitlines()[1])

    for first, second in (states, map(without_schema_marks, states)):
        for pair in ((state_file(), first), (first, second), (second, state_file())):
            text = shown(*pair)
            assert [secret for secret in secrets if secret in text] == []
        rows = differences(first, second)["terraform_data.holder"].rows
        assert ("size", '"small"', '"large"') in [(row.key, row.before, row.after) for row in rows]
        assert "tls_private_key.signer" not in differences(first, second)


@pytest.mark.parametrize(
    "resource",
    [
        stored("aws_db_instance", password="CANARY-1"),
        stored("aws_ssm_parameter", value="CANARY-1"),
        stored("kubernetes_secret", data={"any": "CANARY-1"}),
        stored("app", env=[{"name": "API_TOKEN", "value": "CANARY-1"}]),
        stored("app", containers=json.dumps([{"name": "DB_PASSWORD", "value": "CANARY-1"}])),
        stored("app", url="postgres://shop:CANARY-1@db.example/shop"),
        stored("app", client_secret="CANARY-1", note="it is CANARY-1"),
        stored("app", rules=[{"a": "CANARY-1"}], marks=[["rules", {"a": "CANARY-1"}]]),
        {**stored("terraform_remote_state", outputs={"any": "CANARY-1"}), "mode": "data"},
        {"type": "app", "name": "x", "instances": [{"attributes": {"a": 1}, "private": "CANARY"}]},
    ],
)
def test_what_may_be_a_secret_is_hidden(resource):
    assert len(differences(state_file(), holding(resource))) == 1
    assert "CANARY" not in shown(state_file(), holding(resource))


def test_a_mark_in_either_version_hides_both_values_and_their_copies():
    before = holding(
        stored("app", note="CANARY-old"),
        stored("copy", text="has CANARY-old"),
        outputs={"word": output("CANARY-out")},
    )
    after = holding(
        stored("app", note="CANARY-new", marks=[["note"]]),
        outputs={"word": output("other", sensitive=True)},
    )
    assert "CANARY" not in shown(before, after) + shown(after, before)


def test_a_short_secret_is_hidden_where_the_engine_copies_it():
    typed = {"value": "42", "type": "string"}
    data = stored("terraform_data", input=typed, output=typed, marks=[["input"]])
    assert "42" not in shown(state_file(), holding(data))


def test_taint_and_provider_changes_are_told():
    before, after = stored("app", id="a"), stored("app", id="a")
    after["instances"][0]["status"] = "tainted"
    after["provider"] = 'provider["example.com/fork/app"]'
    tainted, provider = differences(holding(before), holding(after))["app.main"].notes
    assert tainted == "It is now tainted."
    assert "example.com/fork/app" in provider


def test_a_huge_resource_is_cut_short_after_it_is_scrubbed():
    text = "x" * (MAX_ROW_CHARACTERS - 8) + "CANARY-at-the-cut" + "y" * 50
    huge = holding(stored("app", a=text, items=list(range(1, 1000))))
    [found] = differences(state_file(), huge, Scrubber(["CANARY-at-the-cut"])).values()
    assert (len(found.rows), found.rows_left_out) == (MAX_ROWS, 1001 - MAX_ROWS)
    assert len(found.rows[0].after) == MAX_ROW_CHARACTERS
    assert "CANARY" not in found.rows[0].after


def test_generated_configuration_loses_its_secrets_and_import_ids():
    generated = """# __generated__ by OpenTofu from "CANARY-id"
resource "app" "main" {
  note = "CANARY-known"
  size = "large"
  variables = {
    DB_PASSWORD = "CANARY-unmarked"
  }
}
"""
    text = scrubbed_config(generated, Scrubber(["CANARY-known"]))
    assert "CANARY" not in text
    assert 'size = "large"' in text
