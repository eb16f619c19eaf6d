"""Real conftest, in the real sandbox."""

import json

import pytest

from iacportal.sandbox import Sandbox
from iacportal.tf.errors import TfError
from iacportal.tf.policy.rego import read_policy_folder, rego_findings
from iacportal.tools import find_program

PLAN = {"resource_changes": [{"address": "a.b", "change": {"after": {"size": "not-a-number"}}}]}
NEVER = 'deny contains "no" if { input.absent }\n'


@pytest.fixture
def judge(tmp_path):
    sandbox = Sandbox(bwrap=find_program("bwrap"))

    def evaluate(files):
        plan = json.dumps(PLAN).encode()
        options = {"name": "own", "deny_level": "review", "sandbox": sandbox, "scratch": tmp_path}
        return rego_findings(plan, files, **options)

    return evaluate


def test_deny_takes_the_sets_level_and_warn_is_a_notice_in_any_package(judge):
    findings = judge(
        {
            "main.rego": """package main
deny contains {"msg": data.texts.deny, "address": change.address} if {
    some change in input.resource_changes
}""",
            "lib/other.rego": 'package other\nwarn contains "Mind this." if { true }\n',
            "texts.json": '{"texts": {"deny": "Not this."}}',
        }
    )
    assert [(f.rule, f.level, f.address, f.message) for f in findings] == [
        ("rego:own", "review", "a.b", "Not this."),
        ("rego:own", "notice", "", "Mind this."),
    ]


def test_a_policy_with_nothing_to_say_passes(judge):
    assert judge({"main.rego": f"package main\r\n{NEVER}"}) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("package main\ndeny contains if {", "rego_parse_error"),
        ('package main\ndeny[msg] { msg := "old syntax" }', "rego_parse_error"),
        (f"package mian\n{NEVER}", "package main"),
        ("package main\nallow := true", "no `deny`"),
        ('package main\ndeny[msg] if { msg := "an object, not a set" }', "contains"),
        ("package main\ndeny if { true }", "contains"),
        ('package main\ndeny := "a string"', "contains"),
        (
            'package main\ndeny contains "big" if {\n'
            "to_number(input.resource_changes[0].change.after.size) > 1 }",
            "main.rego:3",
        ),
    ],
)
def test_a_policy_that_cannot_be_evaluated_blocks(judge, text, cause):
    (finding,) = judge({"main.rego": text})
    assert (finding.rule, finding.level) == ("policy-error", "block")
    assert cause in finding.message
    assert "not-a-number" not in finding.message


def test_a_missing_conftest_blocks(judge, tmp_path, monkeypatch):
    monkeypatch.setenv("IACPORTAL_TOOLS_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    (finding,) = judge({"main.rego": f"package main\n{NEVER}"})
    assert finding.level == "block"
    assert "iacportal tools install conftest" in finding.message


def test_a_folder_is_read_as_people_save_it(tmp_path):
    with pytest.raises(TfError, match=r"at least one \.rego"):
        read_policy_folder(tmp_path)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "a.rego").write_text("package main\n", encoding="utf-8-sig")
    (tmp_path / "README.md").write_text("Our policies")
    assert read_policy_folder(tmp_path) == {"lib/a.rego": "package main\n"}

    (tmp_path / "big.rego").write_text("#" * 1_000_001)
    with pytest.raises(TfError, match="at most"):
        read_policy_folder(tmp_path)
