"""Flags, exit codes and the commands that need no engine."""

import json
import os
import signal
import subprocess
import sys

import pytest

from iacportal.tfops.cli import run
from iacportal.tools import find_engine
from tests.support.states import output, state_file
from tests.tfops.project import TFOPS, Answer, answer_of

AWS = 'provider["registry.terraform.io/hashicorp/aws"].west'
STATE = state_file(
    serial=9,
    terraform_version="1.9.0",
    outputs={"url": output("plain-value"), "key": output("hush-hush", sensitive=True)},
    resources=[
        {"mode": "data", "type": "aws_ami", "name": "base", "provider": AWS, "instances": [{}]},
        {
            "module": 'module.web["eu"]',
            "type": "aws_instance",
            "name": "app",
            "provider": AWS,
            "instances": [
                {"index_key": "blue", "status": "tainted", "attributes": {"id": "plain-value"}},
                {"index_key": "blue", "deposed": "0a0a0a0a"},
                {"index_key": "hush-hush"},
            ],
        },
        {"type": "aws_eip", "name": "out", "provider": AWS, "instances": [{"index_key": 3}]},
    ],
)
APP = 'module.web["eu"].aws_instance.app'


@pytest.fixture
def tfops(bare, capsys, monkeypatch):
    monkeypatch.chdir(bare.folder)
    monkeypatch.setenv("PATH", bare.env["PATH"])
    monkeypatch.delenv("TERRAFORM", raising=False)
    (bare.folder / "s.json").write_bytes(STATE)

    def call(line):
        return Answer(run(line.split()), *capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("validate", 127),
        ("state", 127),
        ("plan", 127),
        ("apply --dry-run", 127),
        ("apply --yes --plan p", 127),
        ("import a.b c --yes", 127),
        ("apply", 2),
        ("apply --yes --force", 2),
        ("apply --plan p", 2),
        ("apply --yes --state s.json", 2),
        ("import a.b c", 2),
        ("import a.b c --dry-run --yes", 0),
        ("apply --dry-run --state s.json", 0),
        ("--state s.json --timeout 60 --force --yes plan", 0),
        ("doctor", 0),
        ("import a.b", 1),
        ("import a.b -v --yes", 1),
        ("state --state absent", 1),
        ("plan --timeout 0", 1),
        ("plan --timeout nan", 1),
        ("plan --timeout soon", 1),
        ("plan --state s.json --save-plan p", 1),
    ],
)
def test_without_an_engine_each_outcome_is_one_object_and_writes_nothing(tfops, bare, line, code):
    before = bare.files()
    answer = tfops(f"{line} --json").ends(code)
    assert answer.reply.get("dry_run", False) is ("--dry-run" in line)
    assert tfops(line).code == code
    assert bare.files() == before


def test_state_lists_real_instance_keys_and_no_value(tfops):
    answer = tfops("state --state s.json --json")
    assert answer["resource_count"] == 3
    assert answer["resources"][1] == {
        "address": APP,
        "mode": "managed",
        "type": "aws_instance",
        "name": "app",
        "module": 'module.web["eu"]',
        "provider": "registry.terraform.io/hashicorp/aws",
        "instance_count": 3,
        "instance_addresses": [f'{APP}["blue"]', f'{APP}["blue"]', f'{APP}["(sensitive)"]'],
        "statuses": ["tainted", "deposed", "ready"],
    }
    text = tfops("state --state s.json").out
    assert "  aws_eip.out[3]\n" in text
    assert not any(value in text + answer.out for value in ("plain-value", "hush-hush"))


def test_a_state_is_summed_up_with_names_only(tfops):
    assert tfops("plan --state s.json --json")["plan"] == {
        "serial": 9,
        "lineage": "first",
        "terraform_version": "1.9.0",
        "resource_count": 3,
        "managed_resources": 2,
        "data_resources": 1,
        "modules": ['module.web["eu"]'],
        "providers": ["registry.terraform.io/hashicorp/aws"],
        "tainted": [f'{APP}["blue"]'],
        "outputs": ["key", "url"],
    }
    assert "cannot be applied" in tfops("plan --state s.json").out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_saved_on_windows_reads_the_same(tfops, bare, encoding):
    text = json.dumps(json.loads(STATE), indent=2)
    (bare.folder / "w.json").write_text(text, encoding, newline="\r\n")
    assert tfops("state --state w.json --json") == tfops("state --state s.json --json")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty file"),
        (STATE[:80], "cut off"),
        (state_file(version=3), "format 3"),
        (STATE.replace(b"data", b"Data"), "`mode`"),
    ],
)
def test_a_file_that_is_no_state_is_named(tfops, bare, content, words):
    (bare.folder / "s.json").write_bytes(content)
    tfops("plan --state s.json --json").ends(1, words)


def test_after_two_dashes_a_flag_is_text(tfops):
    answer = tfops("import --dry-run -- a.b --json")
    assert (answer.code, answer.out[:12]) == (0, "Would import")


def test_the_id_of_a_password_is_not_repeated(tfops):
    assert tfops("import aws_vpc.main vpc-1 --dry-run --json")["id"] == "vpc-1"
    assert "hush" not in tfops("import random_password.db hush-hush --dry-run").out


def test_the_engine_is_the_named_one_then_terraform_then_tofu(bare, tmp_path):
    def chosen(**env):
        return bare.tfops("doctor", **env).ends(0)["binary"]

    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("tofu", "terraform"):
        (programs / name).symlink_to(find_engine(name).path)
        assert chosen() == str(programs / name)
    assert chosen(TERRAFORM="tofu") == str(programs / "tofu")
    assert chosen(TERRAFORM="../../bin/tofu").endswith("/bin/tofu")
    assert chosen(TERRAFORM="absent") is None
    bare.tfops("validate", TERRAFORM="absent").ends(127, "TERRAFORM is set to absent")


def test_waiting_for_input_ends_at_the_time_limit_or_an_interrupt(bare):
    os.mkfifo(bare.folder / "pipe")
    bare.tfops("state", "--state", "pipe", "--timeout", "0.2").ends(124, "limit of 0.2 seconds")
    process = bare.start("state", "--state", "pipe", "--json")
    with (bare.folder / "pipe").open("w"):
        process.send_signal(signal.SIGINT)
        answer_of(process).ends(1, "Interrupted")


def test_help_loads_none_of_the_work():
    command = [sys.executable, "-X", "importtime", *TFOPS[1:], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--timeout SECONDS" in done.stdout
    assert not any(name in done.stderr for name in ("msgspec", "django", "tfops.engine"))
