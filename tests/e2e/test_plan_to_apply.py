"""Whatever moves between plan and apply, the planned thing runs or nothing does."""

import zipfile

import pytest

from apps.runs.models import Run
from tests.support import hcl

ENGINES = pytest.mark.parametrize("engine", ["tofu", "terraform"])


def test_a_zip_built_at_plan_is_the_one_applied(portal, repo, slug):
    code = f"""
data "external" "build" {{
  program = ["sh", "-c", "cat /cloud/{slug}.source > built.txt; echo {{}}"]
}}
data "archive_file" "zip" {{
  type        = "zip"
  source_file = "built.txt"
  output_path = "out/app.zip"
  depends_on  = [data.external.build]
}}
resource "local_file" "deployed" {{
  source   = abspath(data.archive_file.zip.output_path)
  filename = "/cloud/{slug}.zip"
}}
"""
    repo.commit({"app/main.tf": code})
    (portal.cloud / f"{slug}.source").write_text("planned")
    run = portal.approve(portal.plan(portal.add_stack(slug, repo, path="app")))
    (portal.cloud / f"{slug}.source").write_text("later")
    assert not list((portal.data_dir / "work").glob(f"*-{run['id']}"))

    portal.apply(run)
    assert zipfile.ZipFile(portal.cloud / f"{slug}.zip").read("built.txt") == b"planned"


def test_a_var_file_planted_while_planning_does_not_reach_the_apply(portal, repo, slug):
    files = hcl.at_plan("""echo 'size = "planted"' > x.auto.tfvars; echo {}""")
    use = hcl.shell_resource("use", f"echo ${{var.size}} > /cloud/{slug}")
    repo.commit({**files, "main.tf": 'variable "size" { default = "planned" }\n' + use})
    portal.ship(portal.add_stack(slug, repo))
    assert (portal.cloud / slug).read_text() == "planned\n"


def test_each_phase_gets_its_own_credentials_and_a_rotation_does_not_matter(portal, repo, slug):
    files = hcl.at_plan(f'echo "$KEY $(cat $CERT)" > /cloud/{slug}.plan; echo {{}}')
    use = hcl.shell_resource("use", f'echo "$KEY $(cat $CERT)" > /cloud/{slug}.apply')
    repo.commit({**files, "main.tf": use})
    portal.add_stack(slug, repo)
    portal.set_variable(slug, "KEY", "read-only-key", kind="env", secret=True, phase="plan")
    portal.set_variable(
        slug, "KEY", "first-write-key", kind="env", secret=True, rotates=True, phase="apply"
    )
    portal.set_variable(slug, "CERT", "a file's text", kind="file")
    run = portal.approve(portal.plan(slug))
    portal.set_variable(slug, "KEY", "rotated-write-key", kind="env", secret=True, phase="apply")

    portal.apply(run)
    assert (portal.cloud / f"{slug}.plan").read_text() == "read-only-key a file's text\n"
    assert (portal.cloud / f"{slug}.apply").read_text() == "rotated-write-key a file's text\n"


@ENGINES
def test_variables_keep_their_types_and_the_portals_come_last(portal, repo, slug, engine):
    code = f"""
variable "text" {{}}
variable "zones" {{ type = list(string) }}
variable "limits" {{}}
variable "from_file" {{}}
variable "token" {{ ephemeral = true }}
variable "file_token" {{ ephemeral = true }}
resource "terraform_data" "use" {{
  provisioner "local-exec" {{
    command     = "printf %s \\"$ALL\\" > /cloud/{slug}"
    environment = {{
      ALL = join("|", [
        var.text, var.zones[1], var.limits.cpu, var.from_file, var.token, var.file_token
      ])
    }}
  }}
}}
"""
    auto = 'text = "from the repository"\nfile_token = "in-a-file"\n'
    repo.commit({"app/main.tf": code, "app/terraform.tfvars": auto, "p.tfvars": "from_file = 7"})
    portal.add_stack(slug, repo, path="app", engine=engine, var_files=["../p.tfvars"])
    portal.set_variable(slug, "text", 'say "${hi}"\n')
    portal.set_variable(slug, "zones", '["a", "b"]')
    portal.set_variable(slug, "limits", "{ cpu = 2 }", hcl=True)
    portal.set_variable(slug, "token", "short-lived", secret=True)

    portal.ship(slug)
    assert (portal.cloud / slug).read_text() == 'say "${hi}"\n|b|2|7|short-lived|in-a-file'


def test_a_link_inside_the_checkout_works_and_one_outside_is_never_read(portal, repo, slug):
    (portal.cloud / f"{slug}.tf").write_text('resource "terraform_data" "outside" {}\n')
    repo.commit({"common.tf": hcl.ONE_RESOURCE % "a", "live/main.tf": ""})
    repo.link("live/common.tf", "../common.tf")
    repo.link("live/by_host_path.tf", portal.cloud / f"{slug}.tf")
    repo.link("live/by_sandbox_path.tf", f"/cloud/{slug}.tf")

    run = portal.ship(portal.add_stack(slug, repo, path="live"))
    assert [c["address"] for c in portal.changes_of(run)["changes"]] == ["terraform_data.one"]
    assert "outside-link" in [finding["rule"] for finding in run["findings"]]


def test_a_downstream_reads_plain_outputs_and_goes_stale_with_them(portal, repo, slug):
    upstream = """
variable "name" {}
output "name" { value = var.name }
output "key" {
  value     = "upstream-secret"
  sensitive = true
}
"""
    downstream = f"""
data "terraform_remote_state" "up" {{
  backend = "http"
  config  = {{ address = "{portal.url}/state/{slug}-up" }}
}}
output "seen" {{ value = data.terraform_remote_state.up.outputs }}
"""
    repo.commit({"up/main.tf": upstream, "down/main.tf": downstream})
    portal.set_variable(portal.add_stack(f"{slug}-up", repo, path="up"), "name", "first")
    portal.ship(f"{slug}-up")
    portal.plan(portal.add_stack(slug, repo, path="down"), expect="failed")

    portal.admin.ok("PUT", f"/stacks/{slug}/dependencies/{slug}-up")
    run = portal.approve(portal.plan(slug))
    rows = portal.changes_of(run)["outputs"][0]["rows"]
    assert [(row["key"], row.get("after")) for row in rows[1:]] == [("name", '"first"')]
    portal.set_variable(f"{slug}-up", "name", "second")
    portal.ship(f"{slug}-up")
    assert "upstream" in portal.expect(run, "stale")["error"]


def test_the_commits_since_the_last_apply_decide_who_is_independent(portal, repo, slug):
    repo.commit({"a/main.tf": hcl.ONE_RESOURCE % "1"}, author="Two <approver2@example.com>")
    portal.ship(portal.add_stack(slug, repo, path="a", environment="dev"))
    repo.commit({"a/main.tf": hcl.ONE_RESOURCE % "2"}, author="One <Approver1@example.com>")
    repo.commit({"b/main.tf": ""}, author="Two <approver2@example.com>")
    run = portal.plan(slug)

    assert len(Run.objects.get(pk=run["id"]).sealed_plan.commits) == 1
    path = f"/runs/{run['id']}/approvals"
    assert portal.approver1.ok("POST", path, digest=run["digest"])["status"] == "needs_approval"
    assert portal.approver2.ok("POST", path, digest=run["digest"])["status"] == "approved"
