"""History, export, drills and generated configuration, with real engines."""

import json

import psycopg
import pytest

from apps.stacks.models import Stack
from apps.states.versions import versions_of
from tests.tf.stacks import Stack as PlainStack
from tests.tools.jobs import both_engines

FILES = """
variable "key" { sensitive = true }
resource "random_password" "made" {
  length  = 20
  special = false
}
resource "terraform_data" "copy" { input = [var.key, random_password.made.result] }
resource "terraform_data" "laundered" { input = terraform_data.copy.output }
"""
NOTE = """
resource "local_file" "note" {
  filename = "/cloud/%s"
  content  = var.key
}
"""
IMPORT = 'import {\n  to = %s\n  id = "%s"\n}\n'


def drill(portal, slug, version):
    run = portal.requester.ok("POST", f"/stacks/{slug}/drills", version=version["id"])
    portal.expect(run, "finished")
    return portal.viewer.ok("GET", f"/runs/{run['id']}/drill")


def test_versions_are_compared_exported_and_drilled(portal, repo, slug, tmp_path):
    repo.commit({"main.tf": FILES})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "key", "CANARY-first", secret=True)
    portal.ship(slug)
    [old, *_] = portal.viewer.ok("GET", f"/stacks/{slug}/state/versions")

    exported = portal.command("state", "export", slug)
    assert exported == versions_of(Stack.objects.get(slug=slug)).first().read()
    outside = PlainStack(tmp_path / "outside", "tofu", FILES)
    outside.write(exported.decode(), "terraform.tfstate")
    outside.plan(key="CANARY-first")
    assert outside.planning.exit_code == 0
    password = json.loads(exported)["resources"][0]["instances"][0]["attributes"]["result"]

    repo.commit({"note.tf": NOTE % slug})
    portal.set_variable(slug, "key", "CANARY-second", secret=True)
    applied = portal.ship(slug)
    history = portal.viewer.ok("GET", f"/stacks/{slug}/state/versions")
    assert (history[0]["run"], history[0]["written_outside"]) == (applied["id"], False)
    compared = portal.viewer.ok("GET", f"/stacks/{slug}/state/comparison?before={old['id']}")
    assert compared["counts"] == {"added": 1, "changed": 2, "removed": 0}

    incomplete = drill(portal, slug, old)
    assert incomplete["outcome"] == "incomplete"
    assert [each["address"] for each in incomplete["report"]["lacks"]] == ["local_file.note"]
    (portal.cloud / slug).unlink()
    differs = drill(portal, slug, history[0])
    assert differs["outcome"] == "differs"
    assert [each["address"] for each in differs["report"]["differences"]] == ["local_file.note"]
    assert portal.viewer.ok("GET", f"/stacks/{slug}/state/versions") == history

    everything = [
        json.dumps([compared, incomplete, differs]),
        portal.page(f"/stacks/{slug}/state/compare/?before={old['id']}"),
        portal.page(f"/runs/{differs['run']}/"),
    ]
    assert "no longer matches reality" in everything[-1]
    assert [text for text in everything if "CANARY" in text or password in text] == []


def test_a_drill_needs_nothing_of_the_stacks_own_backend(portal, postgres, repo, slug):
    url = postgres.create_database()
    repo.commit({"main.tf": FILES, "backend.tf": 'terraform {\n  backend "pg" {}\n}\n'})
    portal.add_stack(slug, repo, engine="terraform", workspace="blue")
    portal.set_variable(slug, "conn_str", url, kind="backend", secret=True)
    portal.set_variable(slug, "key", "CANARY-first", secret=True)
    portal.ship(slug)
    [snapshot, *_] = portal.viewer.ok("GET", f"/stacks/{slug}/state/versions")
    assert (snapshot["is_snapshot"], snapshot["written_outside"]) == (True, False)

    with psycopg.connect(url, autocommit=True) as backend:
        backend.execute("DROP SCHEMA terraform_remote_state CASCADE")
        found = drill(portal, slug, snapshot)
        assert (found["outcome"], found["report"]["resource_count"]) == ("matches", 3)
        with pytest.raises(psycopg.errors.UndefinedTable):
            backend.execute("SELECT * FROM terraform_remote_state.states")


@both_engines
def test_a_preview_keeps_generated_configuration_even_if_it_fails(portal, repo, slug, engine):
    def generated(status):
        run = portal.plan(slug, expect=status, generate_config=True)
        page = portal.page(f"/runs/{run['id']}/")
        assert "Generated configuration" in page
        assert "CANARY" not in page
        return portal.viewer.ok("GET", f"/runs/{run['id']}/generated-config")["text"]

    provider = 'resource "random_pet" "first" {}\n'
    repo.commit({"main.tf": provider + IMPORT % ("random_password.old", "CANARY-imported")})
    portal.add_stack(slug, repo, engine=engine)
    text = generated("finished")
    assert 'resource "random_password" "old"' in text
    assert "CANARY" not in text

    # The provider reads a length of 0 from this ID, and then refuses that length.
    repo.commit({"main.tf": provider + IMPORT % ("random_bytes.old", "\\n")})
    assert 'resource "random_bytes" "old"' in generated("failed")
