"""What counts as the demo's own job, whatever an administrator sets."""

import pytest
from msgspec.structs import replace

from apps.demo.aws import Moto
from apps.demo.locations import repositories_dir
from apps.demo.setup import DEMO, aws_stacks_connect, demo_install, dependency_declare
from apps.pipelines import spec as specs
from apps.pipelines.demo_jobs import why_not_the_demos
from apps.pipelines.worker.specs import spec_of
from apps.policies.policy import policy_of
from apps.runs.services import plan_request
from apps.runs.uploads import upload_preview_request
from apps.stacks.effective import effective_variables
from apps.stacks.models import Stack
from apps.stacks.services.repositories import repository_save
from apps.stacks.services.stacks import stack_update
from apps.stacks.services.variables import variable_set
from iacportal.code_upload import pack
from tests.support.runs import claim


@pytest.fixture
def demo(db, tmp_path, monkeypatch, settings):
    monkeypatch.setenv("IACPORTAL_DATA_DIR", str(tmp_path))
    settings.DATA_DIR = tmp_path
    repositories_dir().mkdir(parents=True)
    demo_install(sandboxed=False)
    dependency_declare(DEMO, "Read the network")
    aws_stacks_connect(Moto(5000))
    return {stack.slug: stack for stack in Stack.objects.all()}


def spec_for(stack):
    job = claim(plan_request(actor=DEMO, stack=stack))
    return spec_of(job, effective_variables(job.stack), policy_of(job.stack))


def why_not(spec):
    return why_not_the_demos(spec, unconfined=True)


def test_every_stack_of_the_demo_is_its_own_even_with_a_new_secret(demo):
    variable_set(actor=DEMO, stack=demo["prod-database"], name="backup_token", value="another one")

    assert [why_not(spec_for(stack)) for stack in demo.values()] == [""] * 8


def test_uploaded_code_is_not_the_demos(demo):
    job = claim(upload_preview_request(actor=DEMO, stack=demo["dev-web"], archive=pack([])))
    spec = spec_of(job, effective_variables(job.stack), policy_of(job.stack))
    assert why_not(spec) == "this code was uploaded"


def test_no_setting_or_variable_brings_in_anything_else(demo):
    platform = demo["dev-web"].repository
    lookalike = repository_save(actor=DEMO, name="lookalike", url=f"{platform.url}/../platform2")
    stack_update(actor=DEMO, stack=demo["dev-network"], repository=lookalike)
    stack_update(actor=DEMO, stack=demo["prod-network"], path="modules/network")
    stack_update(actor=DEMO, stack=demo["prod-web"], var_files=["main.tf"])
    demo["dev-aws"].variables.filter(name="AWS_ENDPOINT_URL").delete()
    for slug, kind, name, value in [
        ("dev-web", "terraform", "network_state", "https://example.com/state/dev-network"),
        ("dev-certificates", "terraform", "cloud", "/etc"),
        ("prod-database", "env", "DYLD_INSERT_LIBRARIES", "library"),
        ("prod-aws", "file", "AWS_CONFIG_FILE", "credential_process = program"),
    ]:
        variable_set(actor=DEMO, stack=demo[slug], kind=kind, name=name, value=value)

    assert {slug: why_not(spec_for(stack)) for slug, stack in demo.items()} == {
        "dev-network": "this stack has another repository",
        "prod-network": "the demo has no stack in the folder modules/network",
        "prod-web": "the stack names var files or backend files",
        "dev-aws": "the stack does not point at the demo's stand-in for AWS",
        "dev-web": "the variable network_state is not as the demo set it",
        "dev-certificates": "the variable cloud is not as the demo set it",
        "prod-database": "the variable DYLD_INSERT_LIBRARIES is not as the demo set it",
        "prod-aws": "the variable AWS_CONFIG_FILE is not as the demo set it",
    }


@pytest.mark.parametrize("stage", ["before_plan", "after_plan"])
def test_no_command_does(demo, stage):
    stack_update(actor=DEMO, stack=demo["dev-web"], **{stage: ["id"]})
    demo["dev-web"].refresh_from_db()
    assert "has commands" in why_not(spec_for(demo["dev-web"]))


def test_no_policy_or_foreign_state_does_either(demo):
    spec = spec_for(demo["dev-web"])
    basis = replace(spec.task.basis, rego_sets=[specs.RegoSet("mine", {}, "block")])

    def operation(kind):
        task = specs.OperationTask("", specs.Operation(kind, "", "", [], "", "", True), [])
        return replace(spec, task=task)

    assert "Rego" in why_not(replace(spec, task=replace(spec.task, basis=basis)))
    for kind in ("adopt_file", "adopt_remote", "replace_provider"):
        assert "another provider" in why_not(operation(kind))
    assert why_not(operation("mv")) == ""
