"""`validate`, `import` and `doctor`, with both engines."""

import json
import subprocess


def test_validation_names_the_place_and_hides_literals(project):
    project.write('output "fine" { value = 1 }')
    assert project.tfops("validate").ends(0)["valid"] is True
    project.write('\noutput "bad" { value = [sensitive("canary"), var.absent] }')
    answer = project.tfops("validate").ends(1, "main.tf:2")
    assert (answer["valid"], answer["error_count"]) == (False, 1)
    text = project.text("validate")
    assert "undeclared input variable" in text.out
    assert "canary" not in answer.out + text.out + text.err


def test_an_import_takes_its_arguments_as_text(project):
    project.write('resource "terraform_data" "old" {}')
    odd = "-chdir=/ $(touch ran) -h"
    assert project.tfops("import", "terraform_data.old", odd, "--dry-run").ends(0)["dry_run"]
    project.tfops("import", "--yes", "-state-out=elsewhere", "x").ends(1)
    project.tfops("import", "--yes", "terraform_data.old", "x", "--state", "other").ends(2)
    assert [each.name for each in project.files()] == ["main.tf"]

    assert project.tfops("import", "terraform_data.old", odd, "--yes").ends(0)["imported"]
    state = json.loads(project.direct("state", "pull"))
    assert state["resources"][0]["instances"][0]["attributes"]["id"] == odd
    project.tfops("import", "terraform_data.old", "x", "--yes").ends(1, "already managed")


def test_an_uninitialised_backend_is_explained(project):
    project.write('terraform {\n  backend "local" { path = "kept.tfstate" }\n}')
    assert "init" in project.tfops("state").ends(1)["hint"]


def test_the_doctor_examines_a_folder_without_changing_it(project):
    project.offer("random")
    project.write('output "name" { value = "shared" }\n', "../shared/main.tf")
    project.write('module "shared" { source = "../shared" }\nresource "random_pet" "a" {   }\n')
    before = project.files()
    answer = project.tfops("doctor").ends(0)
    assert (answer["binary_found"], answer["binary"]) == (True, str(project.engine))
    assert answer["config_files"] == ["main.tf"]
    assert answer["inventory"]["modules"][0]["is_read"]
    status = {each["id"]: each["status"] for each in answer["checks"]}
    assert (status["configuration.validate"], status["configuration.fmt"]) == ("pass", "warn")
    assert project.files() == before

    project.direct("init")
    project.direct("apply", "-auto-approve")
    project.direct("taint", "random_pet.a")
    for command in (["init", "-q"], ["add", "main.tf", "terraform.tfstate"]):
        subprocess.run(["git", *command], cwd=project.folder, check=True)
    before = project.files()
    checks = project.checks()
    assert "random_pet.a" in json.dumps(checks["state.tainted"])
    assert "terraform.tfstate" in json.dumps(checks["hygiene.state-in-git"]["evidence"])
    assert checks["backend.lock"]["status"] == "pass"
    assert project.files() == before


def test_a_failed_check_is_in_the_report_and_not_in_the_exit_code(project):
    project.write('output "bad" { value = var.absent }\n')
    assert project.tfops("doctor").ends(0)["status"] == "fail"
    assert "main.tf:1" in project.text("doctor").out


def test_the_doctor_tells_that_a_newer_engine_wrote_the_state(project):
    project.write('resource "terraform_data" "a" {}\n')
    project.direct("apply", "-auto-approve")
    state = project.folder / "terraform.tfstate"
    state.write_text(json.dumps(json.loads(state.read_text()) | {"terraform_version": "1.99.0"}))
    check = project.checks()["engine.state-writer"]
    assert (check["status"], "1.99.0" in json.dumps(check)) == ("warn", True)
