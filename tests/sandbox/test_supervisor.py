import fcntl
import json
import os
import secrets
import signal
import subprocess
import sys

import pytest

from iacportal.sandbox import Mount, SandboxError, recorded_exit
from iacportal.tools import find_engine
from tests.sandbox.helpers import command_lines, until

COUNTS_INTERRUPTS = """
trap 'echo stop >>interrupts' INT
touch up
until test -e finish; do sleep 0.02; done
exit 7
"""
WORKER = """
import pathlib, sys
from iacportal.sandbox import Mount, Sandbox
bwrap, engine, workdir, record = map(pathlib.Path, sys.argv[1:])
Sandbox(bwrap).start(
    ["/engine", "apply", "-auto-approve"],
    workdir=workdir, record=record, mounts=[Mount(engine, "/engine")],
    env={"CHECKPOINT_DISABLE": "1"},
).wait()
"""
TWO_RESOURCES = """
resource "terraform_data" "quick" {}
resource "terraform_data" "slow" {
  depends_on = [terraform_data.quick]
  provisioner "local-exec" { command = "touch up; sleep 60" }
}
"""


@pytest.fixture
def nap():
    """An argument for `sleep` by which its process can be found."""
    return f"60.{secrets.randbelow(10**12)}"


def running(marker):
    return any(marker in line for line in command_lines().values())


def resources_in_state(workdir):
    state = json.loads((workdir / "terraform.tfstate").read_text())
    return [resource["name"] for resource in state["resources"]]


def test_output_and_exit_code_are_recorded(sandbox, start):
    process = start(sandbox, "cat; echo out; echo err >&2; exit 3")
    assert process.wait() == process.wait(0) == recorded_exit(process.stdout.parent) == 3
    assert (process.stdout.read_text(), process.stderr.read_text()) == ("out\n", "err\n")


def test_a_missing_program_is_named(sandbox, start):
    process = start(sandbox, ["no-such-program"])
    assert process.wait() != 0
    assert "no-such-program" in process.stderr.read_text()


def test_a_record_is_never_reused(confined, start, workdir):
    record = start(confined, "true").stdout.parent
    with pytest.raises(SandboxError, match="another command"):
        confined.start(["true"], workdir=workdir, record=record)


def test_a_running_command_has_no_exit_code_until_it_is_killed(sandbox, start):
    process = start(sandbox, "trap '' INT; sleep 60")
    assert process.wait(0.01) is None
    assert recorded_exit(process.stdout.parent) is None
    process.kill()
    assert process.wait() == recorded_exit(process.stdout.parent) == 128 + signal.SIGKILL


def test_an_interrupt_right_after_the_start_is_not_lost(sandbox, start):
    for _ in range(3):
        process = start(sandbox, ["sleep", "60"])
        process.interrupt()
        assert process.wait() == 128 + signal.SIGINT


@pytest.mark.parametrize("first", ["request", "signal"])
def test_a_command_is_interrupted_only_once(sandbox, start, workdir, first):
    process = start(sandbox, COUNTS_INTERRUPTS)
    until((workdir / "up").exists)
    if first == "request":
        process.interrupt()
    else:
        os.kill(process.pid, signal.SIGTERM)
    until((workdir / "interrupts").exists)

    process.interrupt()
    os.kill(process.pid, signal.SIGINT)
    assert process.wait(0.15) is None
    (workdir / "finish").touch()

    assert process.wait() == 7
    assert (workdir / "interrupts").read_text() == "stop\n"


def test_no_child_outlives_the_command(sandbox, run, nap):
    run(sandbox, f"setsid sh -c 'touch up; sleep {nap}' & until test -e up; do :; done")
    assert not running(nap)


def test_a_killed_supervisor_takes_the_command_along_and_records_nothing(
    sandbox, start, workdir, nap
):
    process = start(sandbox, f"touch up; exec sleep {nap}")
    until((workdir / "up").exists)
    os.kill(process.pid, signal.SIGKILL)
    assert process.wait() == 128 + signal.SIGKILL
    until(lambda: not running(nap))
    assert recorded_exit(process.stdout.parent) is None


def test_a_lock_is_held_until_the_end_and_kept_from_the_command(sandbox, start, workdir, tmp_path):
    with (tmp_path / "job.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        script = "ls -l /proc/self/fd; touch up; sleep 60"
        process = start(sandbox, script, keep_fds=[lock.fileno()])
    until((workdir / "up").exists)
    assert "job.lock" not in process.stdout.read_text()

    with (tmp_path / "job.lock").open("w") as rival:
        with pytest.raises(BlockingIOError):
            fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
        process.kill()
        process.wait()
        fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("name", ["tofu", "terraform"])
def test_an_interrupted_engine_saves_its_state(confined, start, workdir, name):
    (workdir / "main.tf").write_text(TWO_RESOURCES)
    process = start(
        confined,
        ["/engine", "apply", "-auto-approve"],
        mounts=[Mount(find_engine(name).path, "/engine")],
        env={"CHECKPOINT_DISABLE": "1"},
    )
    until((workdir / "up").exists)
    process.interrupt()
    assert process.wait() == 1
    assert resources_in_state(workdir) == ["quick", "slow"]


def test_an_engine_saves_its_state_when_the_worker_is_killed(confined, workdir, tmp_path):
    (workdir / "main.tf").write_text(TWO_RESOURCES)
    record = tmp_path / "record"
    paths = [confined.bwrap, find_engine("tofu").path, workdir, record]
    with subprocess.Popen([sys.executable, "-c", WORKER, *paths]) as worker:
        until((workdir / "up").exists)
        worker.kill()

    until(lambda: recorded_exit(record) is not None)

    assert recorded_exit(record) == 1
    assert resources_in_state(workdir) == ["quick", "slow"]
