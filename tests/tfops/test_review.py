import json
import os
import pty
import re
import subprocess
import sys

import pytest

from iacportal.tf.formats.documents import MAX_BYTES
from iacportal.tfops.cli import run
from tests.support.big_plan import DATABASE, aws_plan
from tests.tf.plans import resource

TFOPS = [sys.executable, "-m", "iacportal.tfops"]
POLICY = """package main

deny contains sprintf("no %v", [each.change.after]) if some each in input.resource_changes

warn contains "mind the gap" if true
"""


@pytest.fixture
def plan(tmp_path):
    change = resource(
        {"id": "i-1", "zone": "a", "key": "old-secret"},
        {"zone": "b\x1b]0;title\x07\x9b2J", "key": "new-secret", "note": "é\n\x1b[2J"},
        actions=["delete", "create"],
        address="cloud_thing.a\x1b[2J",
        after_unknown={"id": True},
        after_sensitive={"key": True},
        replace_paths=[["zone"]],
    )
    path = tmp_path / "plan.json"
    path.write_text(json.dumps({"resource_changes": [change]}))
    return path


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "house").mkdir()
    (tmp_path / "house" / "main.rego").write_text(POLICY)
    return tmp_path / "house"


@pytest.fixture
def tfops(capsys):
    def call(*arguments):
        code = run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return code, json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return call


def test_json_is_one_object_wherever_the_flag_stands(tfops, plan):
    code, reply = tfops("review", plan, "--json")
    assert (code, reply) == tfops("--json", "review", plan)
    assert (code, reply["ok"], reply["summary"]["replace"]) == (0, True, 1)
    assert list(reply) == ["ok", "summary", "changes", "drift", "outputs", "findings"]


def test_standard_input_is_read_without_django(plan):
    command = [sys.executable, "-X", "importtime", *TFOPS[1:], "review", "-", "--json"]
    done = subprocess.run(command, input=plan.read_bytes(), capture_output=True, check=True)
    assert json.loads(done.stdout)["summary"]["replace"] == 1
    assert b"iacportal.tf.review.plan_review" in done.stderr
    assert b"django" not in done.stderr


@pytest.mark.parametrize("flags", [[], ["--markdown"]])
def test_text_shows_the_change_and_no_secret_or_escape(tfops, plan, flags):
    code, text = tfops("review", plan, *flags)
    assert code == 0
    assert "# forces replacement" in text
    assert "known after apply: id" in text
    assert not re.search("-secret|[\x1b\x07\x9b]", text)


def test_a_terminal_gets_colours_and_no_other_escape(plan):
    reader, terminal = pty.openpty()
    with os.fdopen(reader, "rb", buffering=0) as screen, os.fdopen(terminal, "wb") as output:
        subprocess.run([*TFOPS, "review", plan], stdout=output, env={}, check=True)
        shown = screen.read(4096).decode()
    assert "\x1b[31m" in shown
    assert not re.search("[\x1b\x07\x9b]", re.sub(r"\x1b\[\d+m", "", shown))


def test_a_destroy_among_many_creates_opens_and_closes_the_output(tfops, tmp_path):
    (tmp_path / "plan.json").write_bytes(aws_plan(100, one_destroy=True))
    lines = tfops("review", tmp_path / "plan.json")[1].splitlines()
    assert lines[:2] == ["Plan: 100 to create, 1 to delete", f"  - delete {DATABASE}"]
    assert lines[-3:] == lines[:3]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"version": 4, "serial": 1, "lineage": "a"}', "a state file"),
        (b"PK\x03\x04", "a binary plan"),
        (b'{"@level": "info", "@message": "Plan"}\n' * 2, "event stream"),
        (b'{"resource_changes": [{"addr', "cut off"),
    ],
)
def test_a_file_that_is_no_plan_is_named(tfops, plan, content, words):
    plan.write_bytes(content)
    code, reply = tfops("review", plan, "--json")
    assert (code, reply["ok"]) == (1, False)
    assert words in reply["error"]
    assert "show -json" in reply["hint"]
    assert tfops("review", plan) == (1, f"Error: {reply['error']}\n{reply['hint']}\n")


def test_a_huge_file_is_refused_without_reading_all_of_it(tfops, plan):
    os.truncate(plan, 400 * MAX_BYTES)
    code, reply = tfops("review", plan, "--json")
    assert code == 1
    assert "limit of 256 MB" in reply["error"]


@pytest.mark.parametrize(
    "arguments",
    [[], ["reviews"], ["review"], ["review", "-", "--markdown"], ["review", "."], ["review", "no"]],
)
def test_a_mistaken_call_exits_with_1_and_a_hint(tfops, arguments):
    code, reply = tfops(*arguments, "--json")
    assert (code, reply["ok"], list(reply)) == (1, False, ["ok", "error", "hint"])


@pytest.mark.parametrize(("encoding", "sandbox"), [("utf-16", "bubblewrap"), ("utf-8-sig", "none")])
def test_a_deny_blocks_and_tells_no_secret(tfops, plan, policy, monkeypatch, encoding, sandbox):
    monkeypatch.setenv("IACPORTAL_SANDBOX", sandbox)
    plan.write_text(plan.read_text(), encoding)
    code, reply = tfops("review", plan, "--json", "--policy", policy)
    found = {each["level"]: each for each in reply["findings"] if each["rule"] == "rego:house"}
    assert (code, reply["ok"]) == (2, False)
    assert '"key": "(sensitive)"' in found["block"]["message"]
    assert found["notice"]["message"] == "mind the gap"


@pytest.mark.parametrize(("sandbox", "program"), [("bubblewrap", "bwrap"), ("none", "conftest")])
def test_a_missing_program_blocks_and_names_the_fix(
    tfops, plan, policy, monkeypatch, sandbox, program
):
    monkeypatch.setenv("IACPORTAL_SANDBOX", sandbox)
    monkeypatch.setenv("IACPORTAL_TOOLS_DIR", str(policy))
    monkeypatch.setenv("PATH", str(policy))
    code, reply = tfops("review", plan, "--json", "--policy", policy)
    assert code == 2
    assert f"iacportal tools install {program}" in reply["findings"][0]["message"]


def test_a_missing_policy_folder_blocks(tfops, plan, tmp_path):
    code, text = tfops("review", plan, "--policy", tmp_path / "absent")
    assert code == 2
    assert "policy-error" in text
