"""Planning, the gate and applying, with both engines."""

import hashlib
import json
import os
import signal

from tests.tfops.project import answer_of

SIZED = """
variable "size" { default = "small" }
resource "terraform_data" "box" {
  for_each = toset(["a"])
  input    = var.size
}
output "size" { value = var.size }
"""
SLOW = """
resource "terraform_data" "first" {}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "touch started; until [ -e finish ]; do sleep 0.1; done" }
}
resource "terraform_data" "last" { depends_on = [terraform_data.slow] }
"""
BOX = 'terraform_data.box["a"]'
APPLY = ("apply", "--json", "--yes", "--plan", "saved")


def test_a_saved_plan_is_previewed_then_applied_once(project):
    project.write(SIZED)
    untouched = project.files()
    assert project.tfops("apply", "--dry-run").ends(0)["summary"]["create"] == 1
    assert project.tfops("plan", "--dry-run", "--save-plan", "saved").ends(0)["dry_run"]
    project.tfops("plan", "--save-plan", "main.tf").ends(1, "is not a plan")
    assert project.files() == untouched

    assert "Plan: 1 to create" in project.text("plan", "--save-plan", "saved").out
    plan, sidecar = project.folder / "saved", project.folder / "saved.tfops.json"
    recorded = json.loads(sidecar.read_text())
    assert recorded["sha256"] == hashlib.sha256(plan.read_bytes()).hexdigest()
    assert (recorded["format_version"], recorded["refresh"]) == (1, True)
    assert {each.stat().st_mode & 0o777 for each in (plan, sidecar)} == {0o600}
    assert project.apply("--dry-run").ends(0)["dry_run"] is True
    assert project.statuses() == {}

    sidecar.write_text(json.dumps(recorded, indent=2), "utf-8-sig", newline="\r\n")
    assert project.apply().ends(0)["resources"][BOX]["status"] == "done"
    assert project.statuses() == {BOX: "ready"}
    project.apply("--force").ends(2, "stale")
    assert project.save()["has_changes"] is False
    assert project.apply().ends(0)["resources"] == {}
    assert not list(project.scratch.glob("tfops-*"))


def test_force_passes_no_fault_in_the_evidence(project):
    project.write(SIZED)
    project.save()
    plan, sidecar = project.folder / "saved", project.folder / "saved.tfops.json"
    recorded = json.loads(sidecar.read_text())
    for change, words in [
        ({"refresh": False}, "without a refresh"),
        ({"refresh": "yes"}, "damaged"),
        ({"format_version": 2}, "has format 2"),
        ({"sha256": "0" * 64}, "hash"),
        ({"engine_version": "1.0.0"}, "was made by"),
    ]:
        sidecar.write_text(json.dumps(recorded | change))
        project.apply("--force").ends(2, words)
    plan.write_bytes(b"no plan")
    sidecar.write_text(json.dumps(recorded | {"sha256": hashlib.sha256(b"no plan").hexdigest()}))
    project.apply("--force").ends(2)
    sidecar.unlink()
    project.apply("--force").ends(2, "sidecar")
    assert project.statuses() == {}


def test_the_private_snapshot_is_applied_whatever_becomes_of_the_original(project, tmp_path):
    project.write(SIZED)
    project.direct("plan", "-out=other", "-var=size=huge")
    project.save()
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(
        '#!/bin/sh\nif [ "$1" = apply ]; then cp other saved; ls -l "$4" > mode; fi\n'
        f'exec {project.engine} "$@"\n'
    )
    wrapper.chmod(0o755)
    project.apply(TERRAFORM=str(wrapper)).ends(0)
    assert project.direct("output", "-raw", "size") == "small"
    assert (project.folder / "mode").read_text().startswith("-rw-------")


def test_taint_and_drift_are_refused_until_forced_and_no_variable_hides_drift(project):
    project.write(SIZED + 'resource "local_file" "note" {\n filename = "note"\n content = "hi"\n}')
    project.init_with("local")
    project.direct("apply", "-auto-approve")
    project.direct("taint", BOX)
    (project.folder / "note").write_text("edited")
    project.tfops("plan", TF_CLI_ARGS_plan=f"-target='{BOX}'").ends(2, "-target")
    saved = project.save(TF_CLI_ARGS="-refresh=false", TF_CLI_ARGS_plan="-var size=large")
    assert "always refreshes" in saved.err
    assert [each["address"] for each in saved["drift"]] == ["local_file.note"]

    project.apply("--dry-run").ends(2, f"taint on {BOX}")
    project.apply().ends(2, "drift-overwritten on local_file.note")
    assert (project.folder / "note").read_text() == "edited"
    assert len(project.apply("--force").ends(0)["forced"]) == 2
    assert project.direct("output", "-raw", "size") == "large"

    # As in a new checkout.
    (project.folder / "note").unlink()
    assert project.save()["drift"] == []
    assert [each["rule"] for each in project.apply().ends(0)["findings"]] == ["file-not-kept"]


def test_values_given_after_the_plan_are_never_applied(project):
    project.write(
        SIZED
        + """
        variable "pass" {
          ephemeral = true
          default   = "fallback"
        }
        resource "terraform_data" "login" {
          provisioner "local-exec" {
            command     = "printf $PASS > used"
            environment = { PASS = var.pass }
          }
        }
        """
    )
    project.save(TF_VAR_pass="first-pass")
    project.apply("--force").ends(2, "ephemeral variable pass")
    project.write('size = "huge"', "late.auto.tfvars")
    project.apply("--force", TF_VAR_pass="second-pass").ends(2, "late.auto.tfvars")
    (project.folder / "late.auto.tfvars").unlink()
    late = {"TF_VAR_size": "huge", "TF_CLI_ARGS_apply": "-var=size=vast -var=pass=second-pass"}
    project.apply(**late).ends(0)
    assert project.direct("output", "-raw", "size") == "small"
    assert (project.folder / "used").read_text() == "second-pass"


def test_no_failure_tells_a_secret_even_one_made_during_the_apply(project):
    declared = 'variable "word" { sensitive = true }\n'
    project.write(
        declared
        + """
        resource "random_password" "made" {
          length  = 24
          special = false
        }
        resource "terraform_data" "loud" {
          provisioner "local-exec" {
            command = "echo ${random_password.made.result} ${var.word} $CLOUD_TOKEN; exit 3"
          }
        }
        """
    )
    project.init_with("random")
    project.write('word = "canary-word"', "terraform.tfvars")
    project.env |= {"CLOUD_TOKEN": "canary-token", "TF_LOG": "trace"}
    saved, failed = project.save(), project.apply().ends(1)
    assert failed["diagnosis"]["progress"]["done"] == ["random_password.made"]
    assert "exit status 3" in failed["diagnostics"][0]["detail"]
    state = json.loads(project.direct("state", "pull"))
    made = state["resources"][0]["instances"][0]["attributes"]["result"]

    project.write(declared + 'output "net" { value = cidrhost(var.word, 1) }')
    unplanned = project.text("plan")
    assert (unplanned.code, "cidrhost" in unplanned.out) == (1, True)
    said = "".join(each.out + each.err for each in (saved, failed, unplanned))
    assert "canary" not in said
    assert made not in said


def test_ctrl_c_interrupts_the_engine_once_and_the_state_is_saved(project):
    project.write(SLOW)
    project.save()
    process = project.start(*APPLY)
    project.wait_for("started", process)
    held = project.tfops("plan").ends(1)
    for _ in range(3):
        os.killpg(process.pid, signal.SIGINT)
    answer = answer_of(process).ends(1, "Interrupted")
    assert held["diagnosis"]["cause"] == "lock_held"
    assert answer["diagnosis"]["progress"]["not_started"] == ["terraform_data.last"]
    assert project.statuses() == {"terraform_data.first": "ready", "terraform_data.slow": "tainted"}


def test_the_time_limit_stops_an_apply_gracefully(project):
    project.write(SLOW)
    project.save()
    process = project.start(*APPLY, "--timeout", "3600")
    project.wait_for("started", process)
    process.send_signal(signal.SIGALRM)
    answer_of(process).ends(124, "time limit of 3600 seconds")
    assert project.statuses()["terraform_data.slow"] == "tainted"


def test_an_apply_outlives_its_reader(project):
    project.write(SLOW)
    project.save()
    with project.start(*APPLY) as process:
        project.wait_for("started", process)
        process.stdout.close()
        process.stderr.close()
        project.write("", "finish")
    assert process.returncode == 0
    assert project.statuses()["terraform_data.last"] == "ready"


def test_a_warning_is_shown_without_a_secret_made_during_the_apply(project):
    project.write(
        """
        resource "terraform_data" "seed" {}
        output "key" {
          value     = terraform_data.seed.id
          sensitive = true
        }
        check "short" {
          assert {
            condition     = length(terraform_data.seed.id) < 3
            error_message = "Too long: ${terraform_data.seed.id}"
          }
        }
        """
    )
    assert "Warning:" in project.text("plan", "--save-plan", "saved").out
    details = [each["detail"] for each in project.apply().ends(0)["diagnostics"]]
    assert "Too long: (sensitive)" in details
