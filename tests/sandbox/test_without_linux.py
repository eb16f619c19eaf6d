"""The branches that macOS takes, run on Linux with Linux's own facilities taken away."""

import resource
import secrets
import signal
import sys

import pytest

from apps.pipelines import host
from iacportal.cli.children import Child
from iacportal.sandbox import Limits, Sandbox, SandboxError, recorded_exit, supervisor
from iacportal.tools import find_engine
from tests.sandbox.helpers import until
from tests.sandbox.test_supervisor import TWO_RESOURCES, resources_in_state, running

AS_ON_MACOS = """
import os, runpy, sys
sys.platform = "darwin"
sys.modules["ctypes"] = None
del os.pipe2
def refuse_proc(event, args):
    if event in ("open", "os.scandir") and str(args[0]).startswith("/proc"):
        os._exit(99)
sys.addaudithook(refuse_proc)
main = runpy.run_path({script!r})["main"]
"""


@pytest.fixture
def portable(tmp_path, monkeypatch):
    script = tmp_path / "supervisor.py"
    script.write_text(AS_ON_MACOS.format(script=supervisor.__file__))
    monkeypatch.setattr(supervisor, "__file__", str(script))
    return Sandbox(None)


@pytest.mark.parametrize(("ending", "code"), [("exit 3", 3), ("wait", 128 + signal.SIGKILL)])
def test_the_process_group_ends_with_the_command(portable, start, workdir, ending, code):
    nap = f"600.{secrets.randbelow(10**12)}"
    process = start(portable, f"sleep {nap} & touch up; {ending}")
    until((workdir / "up").exists)
    if ending == "wait":
        process.kill()
    assert process.wait() == recorded_exit(process.stdout.parent) == code
    until(lambda: not running(nap))


def test_an_interrupted_engine_saves_its_state(portable, start, workdir):
    (workdir / "main.tf").write_text(TWO_RESOURCES)
    process = start(portable, [str(find_engine("tofu").path), "apply", "-auto-approve"])
    until((workdir / "up").exists)
    process.interrupt()
    assert process.wait() == 1
    assert resources_in_state(workdir) == ["quick", "slow"]


def test_a_killed_worker_takes_its_pool_along(tmp_path):
    nap = f"600.{secrets.randbelow(10**12)}"
    worker = Child("worker", ["sh", "-c", f'sleep {nap} & touch "$0"; wait', str(tmp_path / "up")])
    until((tmp_path / "up").exists)
    worker.kill()
    until(lambda: not worker.is_running and not running(nap))


def test_no_limit_is_asked_for_that_macos_refuses(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    limits = Limits().rlimits()
    assert resource.RLIMIT_DATA not in limits
    assert (limits[resource.RLIMIT_NOFILE], limits[resource.RLIMIT_CORE]) == (10240, 0)


def test_jobs_are_refused_until_the_sandbox_is_switched_off(monkeypatch, settings):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SandboxError, match=r"only for Linux.*IACPORTAL_SANDBOX=none"):
        host.sandbox()
    settings.SANDBOX = "none"
    assert host.sandbox().bwrap is None
