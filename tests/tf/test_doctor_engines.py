"""The doctor on what the real engines print."""

import fcntl
import json
import os
import subprocess

import pytest

from iacportal.sandbox import Sandbox
from iacportal.tf.doctor import outputs
from iacportal.tf.doctor.facts import EngineFact, Lock, NoState, Unknown
from iacportal.tf.doctor.versions import engine_satisfies
from iacportal.tf.engine.lint import lint_findings
from iacportal.tf.formats.modules_record import MODULES_FILE
from iacportal.tools import find_engine, find_program
from tests.tf.doctoring import check, places, report_of, write


class Laptop:
    def __init__(self, folder, name):
        self.engine = find_engine(name)
        self.fact = EngineFact(name, self.engine.version)
        self.root = folder / "stacks/app"

    def run(self, *arguments):
        env = {"PATH": os.environ["PATH"], "HOME": str(self.root), "CHECKPOINT_DISABLE": "1"}
        command = [self.engine.path, *arguments]
        done = subprocess.run(command, cwd=self.root, env=env, capture_output=True, check=False)
        return done.returncode, done.stdout, done.stderr


@pytest.fixture(params=["tofu", "terraform"])
def laptop(request, tmp_path):
    return Laptop(tmp_path, request.param)


def test_init_fmt_and_validate_point_at_their_files(laptop, tmp_path):
    files = {
        "main.tf": 'module "a" { source = "./a" }\noutput "x" {\nvalue = var.missing\n}\n',
        "a/main.tf": "",
    }
    write(laptop.root, files)
    report = report_of(
        tmp_path,
        {},
        engine=laptop.fact,
        init=outputs.command_step(*laptop.run("init", "-json")),
        fmt=outputs.fmt_step(*laptop.run("fmt", "-check", "-no-color")),
        validate=outputs.validate_step(*laptop.run("validate", "-json")[1:]),
    )
    assert check(report, "configuration.init").status == "pass"
    assert places(report, "configuration.fmt") == ["main.tf"]
    assert places(report, "configuration.validate") == ["main.tf:3"]
    manifest = (laptop.root / MODULES_FILE).read_bytes()
    assert outputs.installed_modules(manifest)["a"].folder == "a"


def test_a_syntax_error_is_placed_without_quoting_its_line(laptop):
    write(laptop.root, {"main.tf": 'locals {\n  password = "plum-7731" oops\n}\n'})
    for step in (
        outputs.command_step(*laptop.run("init")),
        outputs.command_step(*laptop.run("init", "-json")),
        outputs.fmt_step(*laptop.run("fmt", "-check", "-no-color")),
    ):
        assert not step.ok
        assert ("main.tf", 2) in [(each.file, each.line) for each in step.diagnostics]
        assert not any("plum" in each.summary + each.detail for each in step.diagnostics)


def test_required_version_is_judged_as_the_engine_judges_it(laptop):
    version = laptop.engine.version
    minor = version.rpartition(".")[0]
    constraints = [
        *("~> 1", "~> 0", "~> 1.0", "~> 1.0.0", f"~> {minor}.0", minor, f"= v{version}"),
        *(f">= 1.0, != {version}", f"> {minor}", f"<={version}", ">= 1.0.0-beta1", "latest"),
    ]
    refused = []
    for constraint in constraints:
        write(laptop.root, {"main.tf": f'terraform {{ required_version = "{constraint}" }}\n'})
        if laptop.run("validate", "-json")[0]:
            refused.append(constraint)
    assert [each for each in constraints if not engine_satisfies(version, each)] == refused
    assert engine_satisfies("1.12.0-beta1", ">= 1.12")


def test_a_held_lock_and_committed_plans_and_states_are_recognised(laptop, tmp_path):
    write(laptop.root, {"main.tf": 'resource "terraform_data" "a" {}\n'})
    assert outputs.state_fact(laptop.run("state", "pull")[1]) == NoState()
    planned = outputs.command_step(*laptop.run("plan", "-json", "-out=notes"))
    assert outputs.lock_fact(planned) == Lock(held=False)
    write(laptop.root, {"shown": laptop.run("show", "-json", "notes")[1]})
    laptop.run("apply", "notes")
    write(laptop.root, {"pulled": laptop.run("state", "pull")[1]})
    pulled = outputs.pulled_state_fact((laptop.root / "pulled").read_bytes())
    tracked = ["main.tf", "notes", "pulled", "shown"]
    report = report_of(tmp_path, {}, engine=laptop.fact, state=pulled, tracked=tracked)
    assert check(report, "engine.state-writer").status == "skipped"
    assert places(report, "hygiene.state-in-git") == ["notes", "pulled", "shown"]

    holder = {"ID": "id-1", "Who": "ana@desk", "Created": "2026-01-02T03:04:05.123456789Z"}
    write(laptop.root, {".terraform.tfstate.lock.info": json.dumps(holder)})
    with (laptop.root / "terraform.tfstate").open("r+") as state:
        fcntl.lockf(state, fcntl.LOCK_EX)
        for flags in (["-json"], []):
            lock = outputs.lock_fact(outputs.command_step(*laptop.run("plan", *flags)))
            assert (lock.id, lock.holder) == ("id-1", "ana@desk")
            assert lock.since.isoformat() == "2026-01-02T03:04:05+00:00"


def test_tflint_remarks_keep_their_place_and_a_failure_is_no_pass(tmp_path):
    def linted(name, main):
        write(tmp_path / name / "app", {"main.tf": main})
        findings = lint_findings(
            sandbox=Sandbox(bwrap=find_program("bwrap")),
            workdir=tmp_path / name / "app",
            root=".",
            scratch=tmp_path / name,
            watch=lambda process: process.wait(),
        )
        return outputs.lint_step(findings)

    report = report_of(tmp_path, "", tflint=linted("unused", "\nlocals {\n  a = 1\n}\n"))
    assert places(report, "configuration.tflint") == ["main.tf:3"]
    assert isinstance(linted("broken", "a {"), Unknown)
