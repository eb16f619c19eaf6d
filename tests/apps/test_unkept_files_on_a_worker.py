"""Files in a job's own folders, with a real engine in the sandbox."""

import json

import pytest
from django.conf import settings

from apps.drift.selectors import summary_of
from apps.pipelines.steps import engine
from apps.pipelines.steps.origin import origin_of
from apps.stacks.models import Stack
from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo

pytestmark = pytest.mark.xdist_group("unkept")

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


@pytest.fixture(scope="module")
def portal(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("unkept")
    with PortalInProcess.migrated(folder).running(django_db_blocker) as portal:
        yield portal


def status(portal, slug="files"):
    portal.expect(portal.requester.ok("POST", f"/stacks/{slug}/runs", kind="drift"), "finished")
    return summary_of(Stack.objects.get(slug=slug)).status


def test_only_a_file_that_would_have_lasted_is_drift(portal, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "repo")
    repo.commit({"main.tf": FILES % "one", "age.sh": AGE})
    applied = portal.ship(portal.add_stack("files", repo))
    assert portal.viewer.ok("GET", f"/runs/{applied['id']}/verification")["verdict"] == "verified"
    stack = Stack.objects.get(slug="files")
    assert (status(portal), stack.incidents.count()) == ("in_sync", 0)

    repo.commit({"main.tf": FILES % "two"})
    assert status(portal) == "unapplied"
    (portal.cloud / "lasting").unlink()
    run = portal.plan("files")
    found = {each["address"]: each["rule"] for each in run["findings"] if "file" in each["address"]}
    assert found == {
        "local_file.inventory": "file-not-kept",
        "local_sensitive_file.login": "file-not-kept",
        "local_file.lasting": "drift-overwritten",
    }

    portal.apply(portal.approve(run))
    previous = []

    def noting(job, root):
        origin = origin_of(job, root)
        previous.append(origin.read_previous_state())
        return origin

    monkeypatch.setattr(engine, "origin_of", noting)
    assert status(portal) == "in_sync"
    resources = json.loads(previous[-1])["resources"]
    [inventory] = [each for each in resources if each["name"] == "inventory"]
    assert inventory["instances"][0]["attributes"]["content"] == "one"


def test_without_a_sandbox_the_workers_other_folders_last(portal, tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "SANDBOX", "none")
    file = 'resource "local_file" "%s" {\n filename = "%s"\n content = "a"\n}\n'
    repo = Repo(tmp_path / "repo")
    repo.commit({"main.tf": file % ("inside", "a") + file % ("outside", tmp_path / "a")})
    portal.ship(portal.add_stack("unconfined", repo))
    (tmp_path / "a").unlink()
    assert status(portal, "unconfined") == "drifted"
    assert Stack.objects.get(slug="unconfined").incidents.get().address == "local_file.outside"
