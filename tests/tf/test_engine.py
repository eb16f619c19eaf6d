import json

import pytest

from iacportal.sandbox import Mount, WorkdirError
from iacportal.tools import ToolError
from iacportal.tools.lockfile import LOCK_FILE
from tests.support.mirror import MAC_HASHES, Mirror, Package, lock_entry
from tests.tools.jobs import (
    ROOT,
    Host,
    both_engines,
    locks_of,
    outputs,
    processes_of,
    requiring,
    succeeds,
)

PET = 'resource "random_pet" "name" {}\noutput "name" { value = random_pet.name.id }\n'


def probe(script):
    """A configuration whose output is what a shell script prints while the engine plans."""
    program = json.dumps(["sh", "-c", f'printf \'{{"said": "%s"}}\' "$({script})"'])
    return f"""
        data "external" "probe" {{ program = {program} }}
        output "said" {{ value = data.external.probe.result.said }}
    """


@pytest.mark.parametrize(
    ("engine", "sandbox"),
    [("terraform", {}), ("tofu", {"bwrap": None})],
    ids=["confined", "unconfined"],
)
def test_a_plan_applies_offline_on_a_host_with_a_cold_store(tmp_path, engine, sandbox):
    planned = Host(tmp_path / "first", engine, sandbox=sandbox).initialised(PET)
    succeeds(planned.run(["plan", "-out=plan"]))

    applying = Host(tmp_path / "second", engine, sandbox=sandbox).job(copy_of=planned)
    applying.restore_providers()

    assert processes_of(applying) == 0
    shown = json.loads(succeeds(applying.run(["show", "-json", "plan"])))
    assert [change["address"] for change in shown["resource_changes"]] == ["random_pet.name"]
    succeeds(applying.run(["apply", "plan"]))
    assert "-" in outputs(applying)["name"]


@both_engines
def test_the_planned_version_is_applied_after_a_newer_one_appears(tmp_path, engine):
    with Mirror(tmp_path / "ca.pem") as mirror:
        settings = (engine, mirror.url, {"ca_bundle": mirror.ca_bundle})
        first, second = Host(tmp_path / "first", *settings), Host(tmp_path / "second", *settings)
        address = first.address("acme/random")
        mirror.publish(address, Package("random", "1.0.0", runs=True))
        planned = first.initialised(requiring("acme/random") + PET)
        succeeds(planned.run(["plan", "-out=plan"]))

        mirror.publish(address, Package("random", "2.0.0"))
        assert locks_of(second.initialised(requiring("acme/random")))[address].version == "2.0.0"
        applying = second.job(copy_of=planned)
        applying.restore_providers()

    lock_file = f"{ROOT}/{LOCK_FILE}"
    assert applying.workdir.read(lock_file) == planned.workdir.read(lock_file)
    succeeds(applying.run(["apply", "plan"]))
    assert "-" in outputs(applying)["name"]


def test_a_lock_file_from_a_mac_plans_and_applies(tmp_path):
    package = Package("random", "3.9.0", runs=True)
    first, second = Host(tmp_path / "first"), Host(tmp_path / "second")
    address = first.address("hashicorp/random")
    for host in (first, second):
        (host.store.mirror / address).mkdir(parents=True)
        (host.store.mirror / address / package.filename).write_bytes(package.zip)

    planned = first.initialised(PET, lock_entry(address, "3.9.0", [*MAC_HASHES, package.zh]))
    succeeds(planned.run(["plan", "-out=plan"]))
    applying = second.job(copy_of=planned)
    applying.restore_providers()

    succeeds(applying.run(["apply", "plan"]))
    assert locks_of(applying)[address].hashes == {*MAC_HASHES, package.zh, package.h1}


def test_restoring_refuses_a_provider_that_was_swapped_after_the_plan(tmp_path):
    with Mirror(tmp_path / "ca.pem") as mirror:
        settings = ("tofu", mirror.url, {"ca_bundle": mirror.ca_bundle})
        first, second = Host(tmp_path / "first", *settings), Host(tmp_path / "second", *settings)
        mirror.publish(first.address("acme/dns"), Package("dns", "1.0.0"))
        planned = first.initialised(requiring("acme/dns"))

        mirror.publish(first.address("acme/dns"), Package("dns", "1.0.0", "swapped"))
        second.initialised(requiring("acme/dns"))
        with pytest.raises(ToolError, match=r"acme/dns 1\.0\.0.*checksums"):
            second.job(copy_of=planned).restore_providers()


@both_engines
def test_providers_of_child_modules_and_of_the_state_are_found(tmp_path, engine):
    host = Host(tmp_path, engine)
    orphan = {
        "mode": "managed",
        "type": "null_resource",
        "name": "orphan",
        "provider": f'provider["{host.address("hashicorp/null")}"]',
        "instances": [{"schema_version": 0, "attributes": {"id": "1"}}],
    }
    state = {"version": 4, "serial": 1, "lineage": "a", "resources": [orphan]}
    files = {"pet/main.tf": PET, "terraform.tfstate": json.dumps(state)}

    job = host.initialised('module "pet" { source = "./pet" }', files=files)

    assert "1 to add, 0 to change, 1 to destroy" in succeeds(job.run(["plan", "-no-color"]))


def test_a_warm_init_is_one_process(tmp_path):
    host = Host(tmp_path)
    lock = host.initialised(PET).workdir.read(f"{ROOT}/{LOCK_FILE}").decode()

    assert processes_of(host.initialised(PET)) == 1
    assert processes_of(host.initialised(PET, lock)) == 1


@both_engines
def test_broken_hcl_gives_the_engines_own_result(tmp_path, engine):
    job = Host(tmp_path, engine).job('resource "random_pet" {')

    result = job.init()

    assert result.exit_code == 1
    assert "Unclosed configuration block" in result.stdout.read_text()
    assert processes_of(job) == 1


@both_engines
def test_an_outdated_lock_file_gives_the_engines_own_result(tmp_path, engine):
    host = Host(tmp_path, engine)
    lock = lock_entry(host.address("acme/dns"), "1.0.0", MAC_HASHES)

    result = host.job(requiring("acme/dns", "~> 2.0"), lock).init()

    assert result.exit_code == 1
    assert "does not match configured version constraint" in result.stdout.read_text()


def test_a_plans_code_can_write_neither_providers_nor_engine_nor_keep_inits_credentials(tmp_path):
    key = tmp_path / "key"
    key.write_text("private")
    script = (
        "for path in /iacportal/store/*/* /iacportal/providers /iacportal/bin/tofu /workspace; "
        "do test -w $path && printf 'writes %s' $path; done; printf %s $TF_TOKEN_host; cat /key"
    )
    job = Host(tmp_path).job(probe(script))

    succeeds(job.init(env={"TF_TOKEN_host": "secret"}, mounts=[Mount(key, "/key")]))
    succeeds(job.run(["apply", "-auto-approve"]))

    assert outputs(job) == {"said": "writes /workspace"}


def test_variables_cannot_add_flags_or_move_the_providers(tmp_path):
    env = {
        "TF_CLI_ARGS_apply": "-destroy",
        "TF_CLI_CONFIG_FILE": "/workspace/other.tfrc",
        "TF_DATA_DIR": "elsewhere",
        "TF_VAR_size": "large",
    }
    job = Host(tmp_path).initialised(
        'variable "size" {}\noutput "size" { value = var.size }', env=env
    )

    succeeds(job.run(["apply", "-auto-approve"]))

    assert outputs(job) == {"size": "large"}
    assert not job.workdir.exists(f"{ROOT}/elsewhere")


def test_a_command_can_have_its_own_record_and_watcher(tmp_path):
    job = Host(tmp_path).job()

    result = job.run(["version"], record="apply", watch=lambda process: process.wait() + 7)

    assert result.exit_code == 7
    assert result.stdout == job.scratch / "records" / "apply" / "stdout"
    assert result.stdout.read_text().startswith(f"OpenTofu v{job.engine.version}")


@pytest.mark.parametrize("name", [".terraform", LOCK_FILE])
def test_a_link_out_of_the_checkout_is_refused(tmp_path, name):
    (tmp_path / "outside" / "providers").mkdir(parents=True)
    job = Host(tmp_path).job(PET)
    (job.workdir.path / ROOT / name).symlink_to(tmp_path / "outside")

    with pytest.raises(WorkdirError, match="outside the checkout"):
        job.init()
    assert (tmp_path / "outside" / "providers").is_dir()
