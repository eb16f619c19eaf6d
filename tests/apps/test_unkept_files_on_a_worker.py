"""Files in a job's own folders, with a real engine in the sandbox."""

import json

import pytest

from apps.drift.selectors import summary_of
from apps.stacks.models import Stack
from apps.states.versions import version_before_last_apply
from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo

FILES = """
resource "local_file" "inventory" {
  filename = "${path.module}/made/inventory"
  content  = "%s"
}
resource "local_sensitive_file" "login" {
  filename = pathexpand("~/.aws/config")
  content  = "made-up-login"
}
resource "local_file" "lasting" {
  filename = "/cloud/lasting"
  content  = "kept"
}
resource "terraform_data" "reader" { input = local_file.inventory.id }
output "inventory" { value = local_file.inventory.id }

data "external" "package" {
  program = ["sh", "age.sh"]
}
resource "null_resource" "build" {
  triggers = { filename = "made/code.zip", timestamp = data.external.package.result.age }
  provisioner "local-exec" {
    command = "mkdir -p made; echo ${self.triggers.timestamp} > made/code.zip"
  }
}
"""
AGE = """printf '{"age": "%s"}' "$(cat made/code.zip || date +%s%N)" """


@pytest.fixture
def portal(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("unkept")
    with PortalInProcess.migrated(folder).running(django_db_blocker) as portal:
        yield portal


def test_only_a_file_that_would_have_lasted_is_drift(portal, tmp_path):
    def status():
        run = portal.requester.ok("POST", "/stacks/files/runs", kind="drift")
        portal.expect(run, "finished")
        return summary_of(Stack.objects.get(slug="files")).status

    repo = Repo(tmp_path / "repo")
    repo.commit({"main.tf": FILES % "one", "age.sh": AGE})
    applied = portal.ship(portal.add_stack("files", repo))
    assert portal.viewer.ok("GET", f"/runs/{applied['id']}/verification")["verdict"] == "verified"
    stack = Stack.objects.get(slug="files")
    assert (status(), stack.incidents.count()) == ("in_sync", 0)

    repo.commit({"main.tf": FILES % "two"})
    assert status() == "unapplied"
    (portal.cloud / "lasting").unlink()
    run = portal.plan("files")
    found = {each["address"]: each["rule"] for each in run["findings"] if "file" in each["address"]}
    assert found == {
        "local_file.inventory": "file-not-kept",
        "local_sensitive_file.login": "file-not-kept",
        "local_file.lasting": "drift-overwritten",
    }

    portal.apply(portal.approve(run))
    resources = json.loads(version_before_last_apply(stack).read())["resources"]
    [inventory] = [each for each in resources if each["name"] == "inventory"]
    assert inventory["instances"][0]["attributes"]["content"] == "one"
