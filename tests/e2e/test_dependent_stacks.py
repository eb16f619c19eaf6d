import json
import os
import subprocess
import sys
from pathlib import Path

from apps.runs.models import Run
from tests.support.portal import eventually

BIN = Path(sys.executable).parent
SCRIPT = BIN / "iacportal-inventory"
TEMPLATE = "{{ 6 * 7 }}"

UPSTREAM = """
variable "address" {}
output "ansible_hosts" {
  value = {
    web1 = {
      address = var.address
      roles   = ["web"]
      vars    = { motd = "%s", nested = [{ text = "%s" }] }
    }
  }
}
"""
DOWNSTREAM = """
data "terraform_remote_state" "up" {
  backend = "http"
  config  = { address = "%s" }
}
output "ansible_hosts" {
  value = { proxy1 = { vars = data.terraform_remote_state.up.outputs.ansible_hosts.web1 } }
}
"""


def test_new_outputs_plan_the_reader_again_and_reach_ansible_as_text(portal, repo, slug, tmp_path):
    up = f"{slug}-up"
    repo.commit(
        {
            "up/main.tf": UPSTREAM % (TEMPLATE, TEMPLATE),
            "down/main.tf": DOWNSTREAM % f"{portal.url}/state/{up}",
        }
    )
    portal.set_variable(portal.add_stack(up, repo, path="up"), "address", "old.invalid")
    portal.ship(up)
    portal.add_stack(slug, repo, path="down")
    portal.admin.ok("PUT", f"/stacks/{slug}/dependencies/{up}")
    first = portal.approve(portal.plan(slug))

    portal.set_variable(up, "address", "new.invalid")
    changing = portal.ship(up)
    runs = Run.objects.filter(stack__slug=slug, kind="plan")
    again = eventually(runs.filter(requester=None).first, "the reader's new plan")
    assert again.reason == f"The outputs of an upstream stack changed in run {changing['id']}."
    assert runs.get(pk=first["id"]).status == "stale"
    portal.apply(portal.approve(portal.expect({"id": again.pk}, "needs_approval")))
    assert runs.count() == 2

    def command(program, *args, **changed):
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(tmp_path),
            "LC_ALL": "C.UTF-8",
            "IACPORTAL_URL": f"{portal.url}/",
            "IACPORTAL_TOKEN": portal.viewer.headers["Authorization"].split()[1] + "\r\n",
            "IACPORTAL_STACKS": f"{up}, {slug}",
            **changed,
        }
        return subprocess.run(
            [program, *args], env=env, cwd=tmp_path, input="", capture_output=True, text=True
        )

    listed = command(BIN / "ansible-inventory", "-i", SCRIPT, "--list")
    inventory = json.loads(listed.stdout)
    assert "WARNING" not in listed.stderr
    assert inventory["web"]["hosts"] == ["web1"]
    assert inventory["env_prod"]["hosts"] == ["web1", "proxy1"]
    assert json.loads(command(SCRIPT, "--host", "web1").stdout)["ansible_host"] == "new.invalid"

    # `debug` connects to nothing. The last value shows that templates are at work.
    message = "msg='{{ iacportal_vars.motd }} {{ iacportal_vars.nested[0].text }} {{ own }}'"
    options = ["-m", "debug", "-a", message, "-e", json.dumps({"own": TEMPLATE})]
    shown = command(BIN / "ansible", "-i", SCRIPT, "web", *options)
    assert f'"msg": "{TEMPLATE} {TEMPLATE} 42"' in shown.stdout, shown.stderr

    for wrong, cause in [
        ({"IACPORTAL_TOKEN": "wrong"}, "valid API token"),
        ({"IACPORTAL_OUTPUT": "machines"}, "no output named machines"),
        ({"IACPORTAL_URL": f"{portal.url}/stacks"}, "Check IACPORTAL_URL"),
    ]:
        refused = command(SCRIPT, "--list", **wrong)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert cause in refused.stderr
