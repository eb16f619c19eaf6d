import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from iacportal.tf.doctor.facts import (
    BackendFact,
    EngineFact,
    LastRun,
    Lock,
    NoState,
    Probe,
    SeenState,
    Step,
    Unknown,
)
from iacportal.tf.doctor.outputs import state_fact
from iacportal.tf.doctor.report import GROUP_TITLES, read_report
from iacportal.tf.errors import TfError
from iacportal.tf.formats.events import Diagnostic
from tests.tf.doctoring import check, places, report_of, texts, write

TOFU, TERRAFORM = EngineFact("tofu", "1.9.1"), EngineFact("terraform", "1.11.4")


def state(serial=5, lineage="one", version="1.9.1", instances=({},)):
    resource = {
        "type": "random_id",
        "name": "a",
        "provider": 'provider["registry.opentofu.org/hashicorp/random"]',
        "instances": instances,
    }
    header = {"version": 4, "terraform_version": version, "serial": serial, "lineage": lineage}
    return state_fact(json.dumps({**header, "resources": [resource]}).encode())


def test_without_facts_every_check_is_listed_and_says_why_it_was_skipped(tmp_path):
    report = report_of(tmp_path, "", tflint=Unknown("tflint is not installed"))
    assert list(dict.fromkeys(each.group for each in report.checks)) == list(GROUP_TITLES)
    assert [each.id for each in report.checks if each.status == "fail"] == ["engine.present"]
    tflint = check(report, "configuration.tflint")
    assert tflint.summary == "Not checked, because tflint is not installed."
    manual = (Path(__file__).parents[2] / "docs/using/doctor.md").read_text()
    assert re.findall(r"^\| `(\S+)` \|", manual, re.M) == [each.id for each in report.checks]


def test_a_stored_report_is_read_back_unless_its_format_is_another(tmp_path):
    report = report_of(tmp_path, 'variable "a" {}')
    stored = json.loads(msgspec.json.encode(report))
    assert read_report(stored) == report
    with pytest.raises(TfError, match="Run the doctor again"):
        read_report({**stored, "version": 2})


def test_the_inventory_follows_local_and_downloaded_modules(tmp_path):
    manifest = {"Modules": [{"Key": "net.vpc", "Version": "5.1.2", "Dir": ".terraform/modules/v"}]}
    files = {
        "main.tf": 'module "net" { source = "../../net" }\nmodule "far" { source = "a/b/aws" }',
        "../../net/main.tf": 'module "vpc" {\n source = "a/vpc/aws"\n version = "~> 5.0"\n}',
        ".terraform/modules/modules.json": json.dumps(manifest),
        ".terraform/modules/v/main.tf": 'module "sub" { source = "./sub" }',
        ".terraform/modules/v/sub/main.tf": """terraform {
          required_providers {
            cloud = { source = "Acme/Cloud", version = ">= 2" }
          }
        }
        resource "aws_s3_bucket" "a" { provider = cloud.east }""",
        ".terraform.lock.hcl": 'provider "registry.opentofu.org/acme/cloud" { version = "2.4.0" }',
    }
    report = report_of(tmp_path, files)
    modules = report.inventory.modules
    assert [(m.address, m.depth, m.constraint, m.version, m.is_read) for m in modules] == [
        ("module.net", 0, "", "", True),
        ("module.net.module.vpc", 1, "~> 5.0", "5.1.2", True),
        ("module.net.module.vpc.module.sub", 2, "", "", True),
        ("module.far", 0, "", "", False),
    ]
    (provider,) = report.inventory.providers
    assert msgspec.structs.astuple(provider) == ("acme/cloud", [">= 2"], "2.4.0")
    assert check(report, "hygiene.prevent-destroy").status == "pass"


def test_variables_get_values_from_defaults_var_files_and_the_caller(tmp_path):
    main = "".join(f'variable "{name}" {{}}\n' for name in "abcd")
    files = {
        "main.tf": main + 'variable "e" { default = null }',
        "terraform.tfvars": "a = 1",
        "prod.tfvars.json": '{"b": 1}',
        "unused.tfvars": "d = 1",
    }
    report = report_of(tmp_path, files, var_files=["prod.tfvars.json"], variables_set=["c"])
    assert [each.name for each in report.inventory.variables if each.lacks_value] == ["d"]
    assert places(report, "configuration.variables") == ["main.tf:4"]


@pytest.mark.parametrize(("engine", "name"), [(TOFU, "main.tofu"), (TERRAFORM, "main.tf")])
def test_each_engine_has_its_own_files_read(tmp_path, engine, name):
    files = {"main.tf": "", "main.tofu": "", "z_override.tf": ""}
    report = report_of(tmp_path, files, engine=engine, generated_files=["z_override.tf"])
    assert report.inventory.config_files == [name]


def test_what_cannot_be_read_is_a_note_and_nothing_outside_is_read(tmp_path):
    write(tmp_path / "outside", {"main.tf": 'variable "leak" {}'})
    root = tmp_path / "repo/stacks/app"
    write(root, {"big.tf": b" " * (6 << 20), "bad.tf.json": "{", "odd.tf": "a = = \nb {"})
    (root / "link.tf").symlink_to(tmp_path / "outside/main.tf")
    os.mkfifo(root / "pipe.tf")
    main = 'module "out" { source = "../../../outside" }\nmodule "again" { source = "./" }'
    report = report_of(tmp_path / "repo", main, engine=TOFU)
    assert check(report, "configuration.files").status == "note"
    assert places(report, "configuration.files") == [
        *("bad.tf.json", "big.tf", "link.tf", "odd.tf", "pipe.tf", "main.tf:1")
    ]
    assert report.inventory.variables == []


@pytest.mark.parametrize(
    ("found", "status", "words"),
    [
        (state(), "pass", "last seen"),
        (state(serial=4), "fail", "backwards"),
        (state(serial=6), "warn", "outside the portal"),
        (state(lineage="two"), "fail", "replaced"),
        (NoState(), "fail", "gone"),
        (state_fact(b"<html>"), "skipped", "cannot be read"),
    ],
)
def test_the_state_is_compared_with_the_last_one_seen(tmp_path, found, status, words):
    report = report_of(tmp_path, "", state=found, last_seen=SeenState("one", 5))
    assert check(report, "state.continuity").status == status
    assert words in check(report, "state.continuity").summary


@pytest.mark.parametrize(
    ("engine", "version", "words"),
    [(TOFU, "1.9.1", "no older"), (TOFU, "1.10.0", "newer"), (TERRAFORM, "1.9.1", "other engine")],
)
def test_the_engine_is_compared_with_the_writer_of_the_state(tmp_path, engine, version, words):
    report = report_of(tmp_path, "", engine=engine, state=state(version=version))
    assert words in check(report, "engine.state-writer").summary


def test_tainted_and_deposed_objects_are_named(tmp_path):
    found = state(
        instances=[{"index_key": 0, "status": "tainted"}, {"index_key": 1, "deposed": "a"}]
    )
    report = report_of(tmp_path, "", state=found)
    assert texts(report, "state.tainted") == ["random_id.a[0]"]
    assert texts(report, "state.deposed") == ["random_id.a[1]"]


@pytest.mark.parametrize(
    ("settings", "backend", "statuses"),
    [
        ('bucket = "b"\nuse_lockfile = true\nencrypt = true', None, ["pass", "pass"]),
        ("", None, ["skipped", "note"]),
        ("", BackendFact("s3", locks=False), ["fail", "warn"]),
    ],
)
def test_a_partial_backend_is_not_blamed_for_what_init_may_add(
    tmp_path, settings, backend, statuses
):
    main = f'terraform {{\nbackend "s3" {{\n{settings}\n}}\n}}'
    report = report_of(tmp_path, main, backend=backend)
    assert [check(report, f"backend.{n}").status for n in ("locking", "encryption")] == statuses


def test_half_a_surrogate_pair_does_not_end_the_examination(tmp_path):
    variable = {"default": "\ud800plum-7731", "description": "a\ud800"}
    report = report_of(tmp_path, {"main.tf.json": json.dumps({"variable": {"token": variable}})})
    assert report.inventory.variables[0].description == "a?"


def test_history_and_the_lock_are_reported_without_secrets(tmp_path):
    error = Diagnostic("error", "Refused", "Tried plum-7731 at https://bot:plum-7732@example.test")
    report = report_of(
        tmp_path,
        'variable "db_password" { default = "plum-7731" }',
        init=Step(False, [error]),
        lock=Lock(True, "id-1", "ana@desk", since=datetime(2026, 1, 2, 3, 4, tzinfo=UTC)),
        last_plan=LastRun("ok"),
        last_apply=LastRun("failed", diagnostics=[error]),
        probes=[Probe("Reads logs", True), Probe("Cannot delete keys", False, "It could.")],
    )
    assert [each.status for each in report.checks if each.group == "history"] == [
        *("pass", "fail", "fail")
    ]
    assert "ana@desk since 2026-01-02 03:04 UTC" in check(report, "backend.lock").summary
    assert b"plum" not in msgspec.json.encode(report)
