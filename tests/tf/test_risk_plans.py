"""The rules that look at a whole plan: its extent, its refactors and what it was made with."""

from pathlib import Path

import pytest
from msgspec import structs

from iacportal.tf.formats.toolchain import Toolchain, toolchain_of
from iacportal.tf.policy.risk import risk_findings
from iacportal.tf.policy.rules import RULES, RuleOptions
from iacportal.tf.review.changes import action_of
from tests.tf.plans import plan_of, resource
from tests.tf.stacks import Stack
from tests.tools.jobs import both_engines

APPLIED = Toolchain("tofu", "1.9.0", {"hashicorp/aws": "5.1.0"}, {"module.a": "1.0.0"})

BEFORE_REFACTOR = """
resource "terraform_data" "old" { input = "kept" }
resource "terraform_data" "keyed" {
  for_each = { "say \\"$${hi}\\"" = "first", b = "second" }
  input    = each.value
}
locals { names = ["ann", "bob", "cy"] }
resource "terraform_data" "listed" {
  count            = length(local.names)
  triggers_replace = local.names[count.index]
}
"""
AFTER_REFACTOR = (
    BEFORE_REFACTOR.replace('"old"', '"new"').replace("say", "shout").replace('"ann", ', "")
)


def found(rule, plan, **arguments):
    return [each for each in risk_findings(plan, **arguments) if each.rule == rule]


def deleted(address, before=None):
    return resource(before or {}, None, actions=["delete"], address=address)


def created(address, after):
    return resource(None, after, actions=["create"], address=address)


def configured(*changes, **module):
    return plan_of(*changes, configuration={"root_module": module})


def calling(source, version=None):
    return configured(module_calls={"a": {"source": source, "version_constraint": version}})


def test_more_deletions_than_the_threshold_need_review():
    plan = plan_of(*(deleted(f"cloud_thing.n{n}") for n in range(3)))

    assert found("mass-delete", plan, options=RuleOptions(deletion_threshold=2))
    assert not found("mass-delete", plan, options=RuleOptions(deletion_threshold=3))


def test_a_destroy_plan_is_known_by_its_mode():
    plan = plan_of(deleted("cloud_thing.a"))

    assert found("destroy-plan", plan, destroy=True)
    assert not found("destroy-plan", plan)


@both_engines
def test_pasted_moved_blocks_keep_every_object(tmp_path, engine):
    stack = Stack(tmp_path, engine, BEFORE_REFACTOR)
    stack.plan()
    stack.apply()
    assert found("destroy-plan", stack.plan("-destroy"))

    stack.write(AFTER_REFACTOR)
    renames = found("likely-rename", stack.plan())
    by_name = AFTER_REFACTOR.replace("count  ", "for_each").replace("length(", "toset(")
    stack.write(by_name.replace("local.names[count.index]", "each.key"))
    stack.write("\n".join(each.snippet for each in renames), "moved.tf")
    plan = stack.plan()

    assert {each.address: action_of(each) for each in plan.resource_changes} == {
        "terraform_data.new": "move",
        'terraform_data.keyed["shout \\"$${hi}\\""]': "move",
        'terraform_data.keyed["b"]': None,
        "terraform_data.listed[0]": "delete",
        'terraform_data.listed["bob"]': "move",
        'terraform_data.listed["cy"]': "move",
    }
    assert not found("destroy-plan", plan)


@pytest.mark.parametrize(
    ("before", "after", "is_rename"),
    [
        ({"id": "1", "size": 5, "note": ""}, {"size": 5, "note": None}, True),
        ({"size": 5, "tags": {"Name": "a"}}, {"size": 5, "tags": {"Name": "b"}}, True),
        ({"name": "logs", "size": 5}, {"name": "logs", "size": 6}, True),
        ({"name": "logs", "size": 5}, {"name": "files", "size": 5}, False),
        ({"name": "logs", "region": "a"}, {"name": "logs", "region": "b"}, False),
        ({"size": 5, "source": "x"}, {"size": 5, "source": None}, False),
        ({"metadata": [{"name": "a"}]}, {"metadata": [{"name": "b"}]}, False),
    ],
)
def test_a_rename_needs_the_same_settings_or_the_same_name(before, after, is_rename):
    plan = plan_of(deleted("cloud_thing.a", before), created("cloud_thing.b", after))

    assert bool(found("likely-rename", plan)) == is_rename


def test_each_of_many_renames_finds_its_own_partner():
    olds = [deleted(f"cloud_thing.a[{n}]", {"size": n}) for n in range(1, 500)]
    news = [created(f'cloud_thing.a["k{n}"]', {"size": n}) for n in range(499, 0, -1)]

    assert {each.snippet for each in found("likely-rename", plan_of(*olds, *news))} == {
        f'moved {{\n  from = cloud_thing.a[{n}]\n  to   = cloud_thing.a["k{n}"]\n}}\n'
        for n in range(1, 500)
    }


def test_a_shift_of_marked_values_is_reported_without_them():
    def shift(*pairs):
        changes = (
            resource({"pin": old}, {"pin": new}, before_sensitive={"pin": True}) | {"index": index}
            for index, (old, new) in enumerate(pairs)
        )
        return found("likely-rename", plan_of(*changes))

    (finding,) = shift(("x1", "x2"), ("x2", "x3"))
    assert finding.snippet == ""
    assert "x2" not in finding.message
    assert not shift(("x1", "y1"), ("x2", "y2"))
    assert not shift(("x1", "x2"), ("x2", "x2"))


def test_moves_are_noticed_only_beside_changes():
    moved = {"previous_address": "cloud_thing.old"}
    pure = resource({}, {}, actions=["no-op"]) | moved
    other = resource({"size": 1}, {"size": 2}, address="cloud_thing.b")

    def addresses(*changes):
        return [each.address for each in found("mixed-refactor", plan_of(*changes))]

    assert addresses(pure) == addresses(other) == []
    assert addresses(pure, other) == [""]
    assert addresses(other | moved) == ["cloud_thing.b"]


@pytest.mark.parametrize(
    ("source", "version", "is_pinned"),
    [
        ("./modules/app", None, True),
        ("acme/vpc/aws", "5.1.0", True),
        ("registry.example.com/acme/vpc/aws//modules/nat", "= 5.1.0", True),
        ("git::https://example.com/vpc.git//nat?ref=v1.2.0", None, True),
        ("github.com/acme/vpc?depth=1&ref=51d462976d84fdea54b47d80dcabbf680badcdb8", None, True),
        ("s3::https://example.com/vpc-1.2.0.zip", None, True),
        ("acme/vpc/aws", None, False),
        ("acme/vpc/aws", "~> 5.1", False),
        ("github.com/acme/vpc", None, False),
        ("git@example.com:acme/vpc.git?ref=main", None, False),
        ("https://example.com/vpc.zip", None, False),
    ],
)
def test_a_remote_module_must_name_one_version(source, version, is_pinned):
    assert bool(found("unpinned-module", calling(source, version))) != is_pinned


def test_a_version_range_is_quiet_while_it_gives_what_was_applied():
    plan, newer = calling("acme/vpc/aws", "~> 1.0"), Toolchain(modules={"module.a": "1.1.0"})

    assert not found("unpinned-module", plan, toolchain=APPLIED, last_applied=APPLIED)
    assert found("unpinned-module", plan, toolchain=newer, last_applied=APPLIED)


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({}, []),
        ({"engine": "terraform", "engine_version": "1.13.0"}, ["engine-changed"]),
        ({"engine_version": "1.11.0"}, ["version-changed"]),
        ({"providers": {"hashicorp/aws": "6.0.0"}}, ["version-changed"]),
        ({"modules": {"module.a": "2.0.0"}}, ["version-changed"]),
        ({"providers": {"hashicorp/tls": "4.0.0"}}, []),
    ],
)
def test_the_toolchain_is_compared_with_the_last_apply(changed, expected):
    now = structs.replace(APPLIED, **changed)

    findings = risk_findings(plan_of(), toolchain=now, last_applied=APPLIED)
    assert [each.rule for each in findings] == expected
    assert not list(risk_findings(plan_of(), toolchain=now))


def test_a_toolchain_holds_versions_and_no_sources():
    inner = {"module_calls": {"b": {"source": "acme/vpc/aws"}}}
    source = "git::https://me:hunter2@example.com/a.git?ref=v2&sshkey=hunter2"
    plan = configured(module_calls={"a": {"source": source, "module": inner}})

    made = toolchain_of(
        plan, engine="tofu", engine_version="1.9.0", providers={}, module_versions={"a.b": "5.0.0"}
    )
    assert made == Toolchain("tofu", "1.9.0", {}, {"module.a": "v2", "module.a.module.b": "5.0.0"})


def test_a_program_is_new_until_it_has_been_applied():
    script = {"address": "data.external.a", "mode": "data", "type": "external"}
    host = {"address": "cloud_thing.a", "mode": "managed", "provisioners": [{"type": "file"}]}
    idle = configured(resources=[script, host])
    creating = configured(created("cloud_thing.a[0]", {}), resources=[script, host])
    applied = toolchain_of(idle, engine="", engine_version="", providers={}, module_versions={})

    def addresses(plan, **arguments):
        return [each.address for each in found("new-program", plan, **arguments)]

    assert addresses(idle, last_applied=Toolchain()) == ["data.external.a", "cloud_thing.a"]
    assert addresses(creating) == ["data.external.a", "cloud_thing.a"]
    assert addresses(idle) == ["data.external.a"]
    assert addresses(creating, last_applied=applied) == []


def test_a_token_is_frozen_unless_it_is_read_during_the_apply():
    address = "data.aws_eks_cluster_auth.a"
    block = {"address": address, "mode": "data", "type": "aws_eks_cluster_auth"}
    state = {"values": {"root_module": {"resources": [block]}}}
    read = resource(None, {}, actions=["read"], address=address) | {"mode": "data"}

    assert found("frozen-token", configured(resources=[block]))
    assert found("frozen-token", plan_of(prior_state=state))
    assert not found("frozen-token", configured(read, resources=[block]))


def test_the_documentation_gives_every_rule_with_its_default():
    text = (Path(__file__).parents[2] / "docs/approving/rules.md").read_text()

    assert [each.id for each in RULES.values() if f"`{each.id}` | {each.default}" not in text] == []
