"""Rules, Rego and tflint on real plans."""

import pytest

from apps.core.actor import SERVER_SHELL
from apps.policies.services import rego_set_save, rule_set
from apps.stacks.models import Stack
from apps.stacks.services.environments import environment_save
from apps.stacks.services.stacks import stack_update
from tests.support import hcl
from tests.support.policy import exempt

REGO = """package main
deny contains {"msg": sprintf("%s is not allowed", [input_text]), "address": change.address} if {
    some change in input.resource_changes
    input_text := change.change.after.input
    startswith(input_text, "forbidden")
}"""


@pytest.fixture
def environment(portal, slug):
    return environment_save(actor=SERVER_SHELL, slug=slug)


def found(run):
    return {(each["rule"], each["level"]) for each in run["findings"]}


def test_rego_sees_real_values_blocks_and_yields_to_an_exemption(portal, environment, repo, slug):
    own = rego_set_save(
        actor=SERVER_SHELL, name=slug, files={"main.rego": REGO}, environments=[environment]
    )
    code = 'variable "text" {}\n' + hcl.ONE_RESOURCE % "${var.text}"
    # The repository's own idea of policy and of conftest's settings counts for nothing.
    repo.commit({"main.tf": code, "policy/main.rego": "package main", "conftest.toml": "no-fail=1"})
    portal.add_stack(slug, repo, environment=slug)
    portal.set_variable(slug, "text", "forbidden-CANARY", secret=True)

    run = portal.plan(slug, expect="blocked")
    assert run["findings"][0]["address"] == "terraform_data.one"
    assert run["error"] == "(sensitive) is not allowed"
    approval = portal.approver1.call("POST", f"/runs/{run['id']}/approvals", digest=run["digest"])
    assert approval.status_code == 409

    exempt(Stack.objects.get(slug=slug), f"rego:{slug}", "terraform_data.*")
    assert (f"rego:{slug}", "notice") in found(portal.plan(slug))
    broken = {"main.rego": "package main\ndeny contains"}
    rego_set_save(
        actor=SERVER_SHELL, rego_set=own, name=slug, files=broken, environments=[environment]
    )
    assert ("policy-error", "block") in found(portal.plan(slug, expect="blocked"))


def test_levels_lint_and_the_last_applys_engine_reach_the_review(portal, environment, repo, slug):
    repo.commit({"main.tf": hcl.ONE_RESOURCE % "a" + 'variable "unused" { default = 1 }\n'})
    first = portal.ship(portal.add_stack(slug, repo, environment=slug))
    lint = [each["message"] for each in first["findings"] if each["rule"] == "tflint"]
    assert any("line 2" in each and "terraform_unused_declarations" in each for each in lint)

    stack_update(actor=SERVER_SHELL, stack=Stack.objects.get(slug=slug), engine="terraform")
    rule_set(actor=SERVER_SHELL, environment=environment, rule="tflint", level="off")
    rule_set(actor=SERVER_SHELL, environment=environment, rule="destroy-plan", level="block")
    findings = found(portal.plan(slug, expect="blocked", mode="destroy"))
    assert {("destroy-plan", "block"), ("engine-changed", "review")} <= findings
    assert "tflint" not in dict(findings)
