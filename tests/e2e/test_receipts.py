"""What the portal hands out after real applies can be checked without it."""

from apps.audit.models import Event
from apps.repairs import operations
from tests.support import hcl
from tests.support.operations import ask, latest
from tests.support.portal import eventually
from tests.tfops.project import Project

SECRET = "correct-horse-battery-staple"
KEEPS_A_SECRET = """
variable "password" { sensitive = true }
resource "terraform_data" "one" { input = var.password }
"""


def test_applies_and_state_operations_end_with_receipts(portal, repo, slug, tmp_path):
    laptop = Project(tmp_path / "laptop", None)
    laptop.write(portal.command("audit", "key").decode(), "key.pem")
    documents = []

    def verify(document):
        laptop.write(document, "receipt.json")
        return laptop.tfops("verify", "receipt.json", "--key", "key.pem")

    def checked(run):
        documents.append(portal.viewer.call("GET", f"/runs/{run['id']}/receipt").text)
        said = verify(documents[-1]).ends(0)["receipt"]
        assert (said["run"], said["digest"]) == (run["id"], run["digest"])
        assert [each["name"] for each in said["approvers"]] == ["approver1", "approver2"]
        assert said["state_after"] == {
            "lineage": latest(slug).lineage,
            "serial": latest(slug).serial,
        }
        return said

    commit = repo.commit({"main.tf": KEEPS_A_SECRET})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "password", SECRET, kind="terraform", secret=True)
    good = checked(portal.ship(slug))
    assert (good["commit"], good["state_before"]["lineage"]) == (commit, "")
    assert (good["result"], good["exit_code"], good["verification"]) == ("applied", 0, "verified")

    repo.commit({"broken.tf": hcl.shell_resource("broken", "exit 3")})
    run = portal.ship(slug, "failed")
    eventually(Event.objects.filter(run_id=run["id"], action="receipt.issued").exists, "a receipt")
    bad = checked(run)
    assert (bad["result"], bad["exit_code"], bad["verification"]) == ("failed", 1, None)
    assert bad["state_before"] == good["state_after"]

    removal = ask(portal, slug, operations.remove_request, addresses=["terraform_data.broken"])
    removed = checked(portal.apply(portal.approve(removal)))
    assert (removed["kind"], removed["operation"], removed["result"]) == ("state", "rm", "applied")
    assert removed["state_before"] == bad["state_after"] != removed["state_after"]

    assert SECRET not in "".join(documents)
    assert portal.viewer.ok("GET", f"/receipts?stack={slug}")["total"] == 3
    verify(documents[1].replace('"result": "failed"', '"result": "applied"')).ends(2, "changed")
