from tests.support import hcl
from tests.support.portal import eventually


def test_a_batch_applies_an_upstream_and_brings_its_reader_back_for_approval(portal, repo, slug):
    up, down = f"{slug}-up", f"{slug}-down"
    reader = f"""
data "terraform_remote_state" "up" {{
  backend = "http"
  config  = {{ address = "{portal.url}/state/{up}" }}
}}
output "seen" {{ value = data.terraform_remote_state.up.outputs.name }}
"""
    upstream = 'variable "name" {}\noutput "name" { value = var.name }\n'
    repo.commit({"up/main.tf": upstream, "down/main.tf": reader + hcl.counted(slug)})
    portal.set_variable(portal.add_stack(up, repo, path="up"), "name", "first")
    portal.ship(up)
    portal.set_variable(up, "name", "second")
    portal.add_stack(down, repo, path="down")
    portal.admin.ok("PUT", f"/stacks/{down}/dependencies/{up}")
    path = f"/batches/{portal.requester.ok('POST', '/batches', stacks=[down, up])['id']}"

    def runs_once(*stages):
        def check():
            plans = portal.viewer.ok("GET", path)["plans"]
            return tuple(plan["stage"] for plan in plans) == stages and plans

        return [portal.run({"id": plan["run"]}) for plan in eventually(check, stages, pause=0.5)]

    _, outdated = map(portal.approve, runs_once("needs_approval", "needs_approval"))
    portal.requester.ok("POST", f"{path}/apply", at_once=2)
    _, again = runs_once("done", "needs_approval")
    assert portal.run(outdated)["status"] == "stale"
    portal.approve(again)
    runs_once("done", "done")
    eventually(lambda: portal.viewer.ok("GET", path)["state"] == "finished")
    assert (portal.cloud / slug).read_text() == "ran\n"
