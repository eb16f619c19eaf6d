"""A README and a new plan after an approval, with a real engine."""

import pytest
from msgspec import structs

from apps.pipelines import host
from apps.pipelines.steps.gate import code_problem
from apps.plans.models import SealedPlan
from tests.support.portal_in_process import PortalInProcess
from tests.support.repos import Repo
from tests.support.units import unit

CODE = """
variable "password" { sensitive = true }
variable "unused" { default = "" }
resource "terraform_data" "one" {
  input = [var.password, file("motd.md")]
  provisioner "local-exec" { command = "echo first" }
}
"""


pytestmark = pytest.mark.xdist_group("approving-again")


@pytest.fixture(scope="module")
def portal(tmp_path_factory, django_db_blocker):
    folder = tmp_path_factory.mktemp("again")
    with PortalInProcess.migrated(folder).running(django_db_blocker) as portal:
        yield portal


def test_a_readme_costs_no_approval_and_an_equal_plan_is_offered_again(portal, tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit({"main.tf": CODE, "motd.md": "Hello\n", "README.md": "One\n"}, "Code")
    portal.add_stack("web", repo)
    portal.set_variable("web", "password", "correct-horse-1", secret=True)
    first = portal.approve(portal.plan("web"))

    def again(run):
        return portal.approver1.ok("GET", f"/runs/{run['id']}/approvals")["again"]

    portal.set_variable("web", "password", "correct-horse-2", secret=True)
    assert again(portal.plan("web")) is None

    portal.set_variable("web", "password", "correct-horse-1", secret=True)
    portal.set_variable("web", "unused", "now set")
    repo.commit({"README.md": "Two\n"}, "Words")
    repo.commit({"main.tf": CODE.replace("echo first", "echo second")}, "Command")
    run = portal.plan("web")
    offer = again(run)
    assert offer["run"] == first["id"]
    assert offer["differences"] == [{"kind": "variable", "name": "unused", "change": "added"}]
    code = portal.approver1.call("GET", f"/runs/{run['id']}/code?since={first['id']}").text
    assert "echo second" in code
    assert "README" not in code
    listed = portal.approver1.ok("GET", "/runs?stack=web")
    assert [each["approved_before"] for each in listed] == [first["id"], None, None]
    commits = portal.viewer.ok("GET", f"/runs/{run['id']}/target")["commits"]
    assert [commit["subject"] for commit in commits] == ["Command", "Code"]
    assert run["decisions"] == []

    # As an earlier version sealed it: the plain IDs of folders, documents and all.
    manifest, remote = SealedPlan.objects.get(run=run["id"]).manifest, host.remote(repo.url, [])
    plain = remote.watch(run["commit"], manifest.watch_roots)
    older = structs.replace(manifest, watched=plain, documentation=None)
    assert not code_problem(older, remote, "main", run["commit"])
    assert code_problem(manifest, remote, "main", repo.commit({"motd.md": "Bye\n"}))

    run = portal.approve(run)
    repo.commit({"motd.md": "Hello\n", "README.md": "Three\n", "docs/new.md": "New\n"})
    portal.apply(run)


@pytest.mark.parametrize("name", ["module.a", "The unit's source"])
def test_a_branch_that_moved_under_the_same_source_is_named(portal, tmp_path, name):
    slug, repo = f"moved-{len(name)}", Repo(tmp_path / "repo")
    module, source = Repo(portal.cloud / slug), f"git::file:///cloud/{slug}//a?ref=main"
    module.commit({"a/main.tf": 'resource "terraform_data" "a" {}\n', "run.sh": "make\n"})
    if name == "module.a":
        repo.commit({"app/main.tf": f'module "a" {{ source = "{source}" }}\n'})
    else:
        repo.commit({"app/terragrunt.hcl": unit(source=source, inputs="")})
    portal.add_stack(slug, repo, path="app")
    portal.approve(portal.plan(slug))

    def unseen():
        path = f"/runs/{portal.plan(slug)['id']}/approvals"
        return portal.approver1.ok("GET", path)["again"]["unseen"]

    module.git("commit", "--allow-empty", "-m", "The same files")
    assert unseen() == []
    module.commit({"run.sh": "make something else\n"})
    assert unseen() == [{"kind": "module", "name": name, "change": "has other code"}]

    portal.apply(portal.approve(portal.plan(slug)))
    module.commit({"a/more.tf": 'resource "terraform_data" "b" {}\n'})
    code = portal.viewer.ok("GET", f"/runs/{portal.plan(slug)['id']}/code")
    assert code["notes"] == [
        f"Code from outside the repository has changed, and is not shown: {name}."
    ]
