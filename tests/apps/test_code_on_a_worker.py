"""The code beside a plan, from a real plan to the API and the pages."""

import secrets

import pytest
from django.test import override_settings

from apps.plans.models import SealedPlan, StoredCode
from iacportal.code_upload import Entry, pack
from tests.support import units
from tests.support.api_calls import calling_as
from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo

pytestmark = pytest.mark.xdist_group("code")

MAIN = """variable "region" {}
variable "note" {
  default = ""
}

resource "terraform_data" "deploy" {
  count = 2
  input = "%s"

  provisioner "local-exec" {
    command = "%s"
  }
}
"""


@pytest.fixture(scope="module")
def portal(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("code")
    with PortalInProcess.migrated(folder).running(django_db_blocker) as portal:
        yield portal


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


def stack_of(portal, repo):
    repo.commit({"app/main.tf": MAIN % ("a", "true"), "app/live.txt": 'region = "walrus-one"\n'})
    slug = f"stack-{secrets.token_hex(4)}"
    return portal.add_stack(slug, repo, path="app", var_files=["live.txt"])


def code_of(portal, run):
    return portal.viewer.ok("GET", f"/runs/{run['id']}/code")


def test_an_applied_refresh_hides_neither_code_nor_its_author(portal, repo):
    slug = stack_of(portal, repo)
    applied = portal.ship(slug)
    output = 'output "region" {\n  value = "eu"\n}\n'
    commit = repo.commit({"app/main.tf": MAIN % ("b", "echo unseen") + output})
    assert portal.ship(slug, mode="refresh_only")["status"] == "applied"

    run = portal.plan(slug)

    code = code_of(portal, run)
    assert code["base_run"] == applied["id"]
    assert code["files"][0]["commands"] == ["provisioner of terraform_data.deploy"]
    assert [each["id"] for each in SealedPlan.objects.get(run=run["id"]).commits] == [commit]


def test_an_approver_sees_what_changed_since_the_last_apply(portal, repo):
    slug = stack_of(portal, repo)
    applied = portal.ship(slug)
    first = code_of(portal, applied)
    assert first["base_run"] is None
    assert {each["status"] for each in first["files"]} == {"added"}

    command = "echo '<b>' later-a-secret \u202e"
    changes = {"app/main.tf": MAIN % ("b", command), "app/live.txt": 'region = "walrus-two"\n'}
    repo.commit(changes | {"other/main.tf": "", "app/README.md": "Read by people"})
    run = portal.plan(slug)
    code = code_of(portal, run)
    assert (code["base_run"], code["complete"], code["notes"]) == (applied["id"], True, [])
    main, values = code["files"]
    assert main["commands"] == ["provisioner of terraform_data.deploy"]
    assert "+    command = \"echo '<b>' later-a-secret ⟨U+202E⟩\"\n" in main["diff"]
    assert values["diff"] == "@@ -1,1 +1,1 @@\n-region = (sensitive)\n+region = (sensitive)\n"
    assert code["resources"]["terraform_data.deploy"][0]["first_line"] == 6

    path = f"/runs/{run['id']}/code/"
    card = portal.page(f"{path}card/")
    assert "New or changed commands" in card
    assert "<mark>⟨U+202E⟩</mark>" in card
    assert not any(each in card for each in ("<b>", "\u202e", "walrus"))
    link = f"{path}?address=terraform_data.deploy%5B0%5D"
    assert f'href="{link}#lines"' in portal.page(f"/runs/{run['id']}/")
    lines = portal.page(link)
    assert 'id="lines"><span class="number">6<' in lines

    portal.set_variable(slug, "note", "later-a-secret")
    portal.set_variable(slug, "note", "later-a-secret", secret=True)
    assert "echo '<b>' (sensitive)" in code_of(portal, run)["files"][0]["diff"]


def test_a_force_push_and_a_cut_are_told(portal, repo, tmp_path):
    slug = stack_of(portal, repo)
    portal.ship(slug)
    repo.git("checkout", "--quiet", "--orphan", "anew")
    repo.commit({"app/main.tf": MAIN % ("b", "true")})
    repo.git("branch", "-M", "main")
    kept = code_of(portal, portal.plan(slug))
    assert [each["status"] for each in kept["files"]] == ["changed"]
    assert "force push" in kept["notes"][0]

    repo.commit({"app/huge.txt": "x" * 2**21})
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    with override_settings(GIT_CACHE_DIR=tmp_path / "another-worker"):
        run = portal.plan(slug)
    gone = code_of(portal, run)
    assert (gone["base_is_gone"], gone["complete"]) == (True, False)
    assert {each["status"] for each in gone["files"]} == {"added"}
    [finding] = [each for each in run["findings"] if each["rule"] == "code-incomplete"]
    assert "app/huge.txt" in finding["message"]
    assert "This view is incomplete" in portal.page(f"/runs/{run['id']}/code/card/")


def test_uploaded_code_is_compared_with_the_last_apply(portal, repo):
    slug = stack_of(portal, repo)
    portal.ship(slug)
    files = {"app/main.tf": MAIN % ("a", "false"), "app/live.txt": 'region = "walrus-one"\n'}
    archive = pack(Entry(path, "file", text.encode()) for path, text in files.items())
    sent = calling_as(portal.cast.requester).ok("POST", f"/stacks/{slug}/uploaded-code", archive)
    code = code_of(portal, portal.expect(sent, "finished"))
    [file] = code["files"]
    assert (code["commit"], code["notes"], file["added"], file["removed"]) == ("", [], 1, 1)


def test_a_unit_shows_its_source_and_hides_its_inputs(portal, repo):
    config = units.unit(inputs='name = "walrus"')
    repo.commit({"live/web/terragrunt.hcl": config, "modules/thing/main.tf": units.MODULE})
    run = portal.plan(portal.add_stack("unit", repo, path="live/web"))
    code = code_of(portal, run)
    assert '+name = "(sensitive)"' in code["files"][0]["diff"]
    assert code["resources"]["terraform_data.it"][0]["path"] == "modules/thing/main.tf"
    assert portal.admin.call("DELETE", "/stacks/unit").status_code == 204
    assert not StoredCode.objects.filter(run=run["id"]).exists()
