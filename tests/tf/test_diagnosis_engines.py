"""Each cause that a real engine can produce without a cloud."""

import json

import pytest

from iacportal.sandbox import Mount
from iacportal.tf.diagnosis import ApplyProgress, diagnose
from iacportal.tools import ToolError
from tests.support.mirror import MAC_HASHES, Package, lock_entry
from tests.support.portal import eventually
from tests.tf.failures import diagnosed, state_backend
from tests.tools.jobs import ROOT, Host, both_engines, requiring, succeeds

pytestmark = both_engines

PLAN, APPLY = ["plan", "-json", "-out=plan"], ["apply", "-json", "plan"]
HTTP = 'terraform {\n  backend "http" {}\n}\n'
HOLDER = {
    "ID": "7d1c-held",
    "Operation": "OperationTypeApply",
    "Who": "dana@laptop",
    "Version": "1.9.0",
    "Created": "2026-01-02T03:04:05.678Z",
}


def data(name, *lines):
    return "\n".join([f'resource "terraform_data" "{name}" {{', *lines, "}\n"])


def running(command):
    return f'provisioner "local-exec" {{ command = "{command}" }}'


def rewrite(job, main):
    job.workdir.remove(f"{ROOT}/main.tf")
    job.workdir.write(f"{ROOT}/main.tf", main.encode())


# A configuration, its cause, and what the explanation names.
UNPLANNABLE = [
    ('resource "terraform_data" "a" {\n', "syntax_error", "`main.tf:1`"),
    (data("a", "sise = 1"), "invalid_configuration", "`main.tf:2`"),
    (data("a", "input = var.nowhere"), "invalid_configuration", "`main.tf:2`"),
    (
        'data "terraform_remote_state" "a" {\nbackend = "local"\nconfig = { path = "none" }\n}',
        "remote_state_missing",
        "`terraform_remote_state`",
    ),
    ('variable "size" {}\nvariable "zone" {}', "missing_variable", "`size` and `zone`"),
    (
        'variable "n" {\ndefault = 0\nvalidation {\ncondition = var.n > 0\n'
        'error_message = "Too few."\n}\n}',
        "invalid_variable",
        "validation",
    ),
    (
        data("a", "input = terraform_data.b.id") + data("b", "input = terraform_data.a.id"),
        "dependency_cycle",
        "`terraform_data.a` and `terraform_data.b`",
    ),
    (
        data(
            "a",
            'lifecycle {\nprecondition {\ncondition = path.root == ""',
            'error_message = "The bucket already exists."\n}\n}',
        ),
        "condition_failed",
        "`main.tf:4`",
    ),
    (data("a") + data("b", "count = length(terraform_data.a.id)"), "unknown_count", "`main.tf:4`"),
    ('module "m" { source = "./m" }', "not_initialised", "not set up"),
    (HTTP, "not_initialised", "not set up"),
]


def test_plans_that_fail_name_the_cause_and_the_place(tmp_path, engine):
    job = Host(tmp_path, engine).job()
    for main, cause, named in UNPLANNABLE:
        rewrite(job, main)
        diagnosis = diagnosed(job.run(PLAN))
        assert diagnosis.cause == cause, main
        assert named in diagnosis.explanation


def test_an_init_that_fails_tells_engine_from_module(tmp_path, engine):
    host = Host(tmp_path, engine)
    for main, cause in {
        'terraform { required_version = "< 0.12" }': "engine_version",
        'module "m" { source = "./missing" }': "module_download",
        'module "m" { source = "git::file:///no/such/repository" }': "module_download",
    }.items():
        assert diagnosed(host.job(main).init()).cause == cause


@pytest.mark.parametrize(
    ("source", "version", "is_locked", "cause"),
    [
        ("acme/absent", None, False, "provider_download"),
        ("acme/dns", ">= 9.0", False, "provider_version"),
        ("acme/dns", None, True, "provider_checksum"),
    ],
)
def test_provider_failures_are_told_apart(tmp_path, engine, source, version, is_locked, cause):
    host, package = Host(tmp_path, engine), Package("dns", "1.0.0")
    folder = host.store.mirror / host.address("acme/dns")
    folder.mkdir(parents=True)
    (folder / package.filename).write_bytes(package.zip)
    lock = lock_entry(host.address(source), "1.0.0", MAC_HASHES) if is_locked else None
    job = host.job(requiring(source, version), lock)

    # As in a shell, where the engine itself installs, and then through the portal's store.
    plain = job.run(["init", "-json", f"-plugin-dir={host.store.mirror}"], mounts=mirror_of(host))
    assert diagnosed(plain).cause == cause
    with pytest.raises(ToolError) as failure:
        job.init()
    assert diagnose([], str(failure.value), where="portal").cause == cause


def mirror_of(host):
    return [Mount(host.store.mirror, str(host.store.mirror))]


def test_a_partial_apply_lists_what_was_done_and_its_plan_is_then_stale(tmp_path, engine):
    job = Host(tmp_path, engine).job(
        data("first", "lifecycle { prevent_destroy = true }")
        + data("second", "input = terraform_data.first.id", running("echo AccessDenied; exit 3"))
        + data("third", "input = terraform_data.second.id")
    )
    succeeds(job.run(PLAN))

    partial = diagnosed(job.run(APPLY))
    assert partial.cause == "provisioner_failed"
    assert partial.progress == ApplyProgress(
        done=["terraform_data.first"],
        failed=["terraform_data.second"],
        cut_short=[],
        not_started=["terraform_data.third"],
    )
    assert "not rolled back" in partial.explanation
    assert diagnosed(job.run(APPLY)).cause == "stale_plan"

    protected = diagnosed(job.run([*PLAN, "-destroy"]))
    assert protected.cause == "prevent_destroy"
    assert "`terraform_data.first`" in protected.explanation


def test_a_program_that_is_not_there_is_not_blamed_on_its_provisioner(tmp_path, engine):
    job = Host(tmp_path, engine).job(data("a", running("no-such-program")))
    assert diagnosed(job.run(["apply", "-json", "-auto-approve"])).cause == "program_missing"


def test_an_apply_that_is_stopped_says_why_and_what_it_left(tmp_path, engine):
    job = Host(tmp_path, engine).job(
        data("slow", running("touch started; sleep 600"))
        + data("later", "input = terraform_data.slow.id")
    )

    def interrupt(process):
        eventually((job.workdir.path / ROOT / "started").exists)
        process.interrupt()
        return process.wait()

    result = job.run(["apply", "-json", "-auto-approve"], watch=interrupt)
    assert diagnosed(result, timed_out=True).cause == "timed_out"
    stopped = diagnosed(result, interrupted=True)
    assert stopped.cause == "interrupted"
    assert stopped.progress.not_started == ["terraform_data.later"]


def test_a_refused_read_of_another_state_is_an_undeclared_upstream(tmp_path, engine):
    with state_backend() as backend:
        backend.refusals = {"GET": (403, None)}
        reader = 'data "terraform_remote_state" "up" {\nbackend = "http"\n}\n'
        job = Host(tmp_path, engine).initialised(reader, env=backend.env)
        assert diagnosed(job.run(PLAN), where="portal").cause == "upstream_undeclared"


def test_each_way_in_which_a_backend_fails_has_its_own_cause(tmp_path, engine):
    with state_backend() as backend:
        job = Host(tmp_path, engine).initialised(HTTP + data("a"), env=backend.env)

        def refused(command, **refusals):
            backend.refusals = refusals
            diagnosis = diagnosed(job.run(command), engine=engine)
            backend.refusals = {}
            return diagnosis

        locked = refused(PLAN, LOCK=(423, HOLDER))
        assert locked.cause == "lock_held"
        assert f"`{engine} force-unlock 7d1c-held`" in locked.steps[-1]
        assert locked.explanation.endswith(
            ("`dana@laptop` took it for `apply` at 2026-01-02 03:04:05 UTC.", "who holds it.")
        )
        assert refused(PLAN, LOCK=(401, None)).cause == "credentials_missing"
        assert refused(PLAN, LOCK=(403, None)).cause == "access_denied"
        assert refused(PLAN, GET=(500, None)).cause == "backend_unreachable"
        assert refused(PLAN, UNLOCK=(400, None)).cause == "lock_not_released"

        succeeds(job.run(PLAN))
        unsaved = refused(APPLY, POST=(403, None))
        assert unsaved.cause == "state_write_failed"
        assert f"`{engine} state push errored.tfstate`" in unsaved.steps[1]

        succeeds(job.run(["state", "push", "errored.tfstate"]))
        succeeds(job.run([*PLAN, "-destroy"]))
        backend.state = json.dumps(json.loads(backend.state) | {"lineage": "another"}).encode()
        assert refused(APPLY).cause == "lineage_mismatch"

        backend.state = b'{"version": 99}'
        assert refused(PLAN).cause == "state_too_new"
